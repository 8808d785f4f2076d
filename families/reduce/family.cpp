// Reduce: totals over any set of axes. Kernels take every layout, so nothing is staged.
#include "families/reduce/problem.hpp"
#include "families/reduce/testing.hpp"

namespace accy {
namespace reducing {
namespace {

class ReduceFamily final : public ReduceTesting {
 public:
  ReduceFamily() {
    info_.grid =
        "f32:RxN --axes 1 --grid R=1..65536,N=8..16777216,RN=1024..16777216\n"
        "f32:NxC --axes 0 --grid C=2..65536,N=8..1048576,NC=1024..16777216";
  }

  const Info& info() const override { return info_; }

  std::vector<Role> roles(OpView /*op*/, std::size_t tensors) const override {
    if (tensors != 2) refuse("takes 2 tensors, x and out, not {}", tensors);
    return {{.name = "x"}, {.name = "out", .access = Role::Access::write}};
  }

  void check(OpView op, std::span<const Layout> tensors) const override {
    const auto reduce = decode<Reduce>(op);
    const Layout& x = tensors[0];
    const Layout& out = tensors[1];
    const ReducedAxes axes(reduce, x);
    if (out.shape != axes.dropped && out.shape != axes.kept) {
      refuse("out must have the shape {} or {}: x is {}, axes is {}, out is {}", axes.dropped,
             axes.kept, x, reduce.axes, out);
    }
    const Combiner combiner(reduce.combine, reduce.identity, x.dtype, out.dtype);
    if (x.size() == 0 && out.size() != 0 && !combiner.has_identity) {
      refuse("combine {} needs an identity to total an empty axis: x is {}",
             in_quotes(reduce.combine), x);
    }
  }

  Problem analyze(Request& request) const override {
    const Shape shape(request);
    Catalog<Shape> catalog(shape, shape.key());
    (request.device.is_cuda() ? offer_cuda_algorithms : offer_cpu_algorithms)(catalog);
    return catalog.take();
  }

  std::vector<Layout> outputs(OpView op, std::span<const Layout> inputs,
                              std::optional<DType> dtype) const override {
    if (inputs.size() != 1) refuse("takes 1 input, x, not {}", inputs.size());
    const auto reduce = decode<Reduce>(op);
    const DType usual = combined_type(classify_combine(reduce.combine), inputs[0].dtype);
    return {Layout::row_major(dtype.value_or(usual), ReducedAxes(reduce, inputs[0]).dropped)};
  }

 private:
  Info info_ = describe_family<Reduce>("Totals of x over some axes");
};

}  // namespace
}  // namespace reducing

const Family* make_reduce_family() { return new reducing::ReduceFamily; }

}  // namespace accy
