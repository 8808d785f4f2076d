// Reduce: totals over any set of axes. Kernels take every layout, so nothing is staged.
#include "families/common/combiner_data.hpp"
#include "families/common/sampling.hpp"
#include "families/common/types.hpp"
#include "families/reduce/shape.hpp"

namespace accy {
namespace reducing {
namespace {

// The shapes that a reduction makes of x's.
struct Shapes {
  Shapes(const Reduce& reduce, const Layout& x) : is_reduced(reduced_axes(reduce, x)) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (!is_reduced[axis]) dropped.push_back(x.shape[axis]);
      kept.push_back(is_reduced[axis] ? 1 : x.shape[axis]);
      total.push_back(is_reduced[axis] ? x.shape[axis] : 1);
    }
  }

  Index length() const { return Layout{.shape = total}.size(); }

  std::vector<bool> is_reduced;
  Dims dropped;  // without the reduced axes
  Dims kept;     // with them as 1
  Dims total;    // with the others as 1: the elements of one total
};

Combiner parse_combiner(const Reduce& reduce, DType input, DType output) {
  return {reduce.combine, reduce.identity, input, output};
}

class ReduceFamily final : public Family {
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
    const Shapes shapes(reduce, x);
    if (out.shape != shapes.dropped && out.shape != shapes.kept) {
      refuse("out must have the shape {} or {}: x is {}, axes is {}, out is {}", shapes.dropped,
             shapes.kept, x, reduce.axes, out);
    }
    const Combiner combiner = parse_combiner(reduce, x.dtype, out.dtype);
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
    return {Layout::row_major(dtype.value_or(usual), Shapes(reduce, inputs[0]).dropped)};
  }

  Sample sample(const DeviceInfo& device, Random& random) const override {
    const DType input = random_type(random);
    const DType output = random.chance(0.6) ? input : random_type(random);
    Reduce reduce{.combine = random_combine(accumulator_type(input, output), random)};
    const Index budget = device.is_cuda() ? 20'000 : 100'000;
    Dims shape = random_shape(4, budget, random);
    if (random.chance(0.4)) {
      // Long totals, which are split, along either axis.
      const Index few = random_size(40, random);
      shape = {few, random.between(budget / 2, budget) / few};
      const Index axis = random.between(0, 1);
      std::swap(shape[1], shape[axis]);
      reduce.axes = {axis};
    } else {
      for (Index axis = 0; axis < std::ssize(shape); ++axis) {
        if (random.chance(0.5))
          reduce.axes.push_back(axis - random.between(0, 1) * std::ssize(shape));
      }
    }
    const Layout x = random_layout(input, shape, Role::Access::read, random);
    const Shapes shapes(reduce, x);
    const Dims& out_shape = random.chance(0.3) ? shapes.kept : shapes.dropped;
    return {reduce, {x, random_layout(output, out_shape, Role::Access::write, random)}};
  }

  void fill(OpView op, std::span<const Tensor> tensors, Random& random) const override {
    const auto reduce = decode<Reduce>(op);
    const Tensor& x = tensors[0];
    fill_for_combining(parse_combiner(reduce, x.dtype(), tensors[1].dtype()), x,
                       Shapes(reduce, Layout::of(x)).length(), random);
  }

  double tolerance(OpView op, std::span<const Layout> tensors) const override {
    const auto reduce = decode<Reduce>(op);
    const Layout& x = tensors[0];
    return combining_tolerance(parse_combiner(reduce, x.dtype, tensors[1].dtype), x.dtype,
                               tensors[1].dtype, Shapes(reduce, x).length());
  }

  void reference(OpView op, std::span<const Tensor> tensors) const override {
    const auto reduce = decode<Reduce>(op);
    const Tensor& x = tensors[0];
    const Tensor& out = tensors[1];
    const Combiner combiner = parse_combiner(reduce, x.dtype(), out.dtype());
    const Shapes shapes(reduce, Layout::of(x));
    for_each_index(shapes.kept, [&](const Dims& corner) {
      std::optional<Scalar> total;
      Dims index = corner;
      for_each_index(shapes.total, [&](const Dims& within) {
        for (std::size_t axis = 0; axis < index.size(); ++axis) {
          index[axis] = corner[axis] + within[axis];
        }
        const Scalar element = convert(load(element_at(x, index), x.dtype()), combiner.accumulator);
        total = total ? combiner.apply(*total, element) : element;
      });
      Dims place;
      for (std::size_t axis = 0; axis < corner.size(); ++axis) {
        if (out.shape() == shapes.kept || !shapes.is_reduced[axis]) place.push_back(corner[axis]);
      }
      store(element_at(out, place), out.dtype(), total ? *total : combiner.identity.evaluate({}));
    });
  }

 private:
  Info info_ = describe_family<Reduce>("Totals of x over some axes");
};

}  // namespace
}  // namespace reducing

const Family* make_reduce_family() { return new reducing::ReduceFamily; }

}  // namespace accy
