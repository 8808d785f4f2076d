// Scan: running totals along an axis. Kernels take every layout, so nothing is staged.
#include "families/common/combiner_data.hpp"
#include "families/scan/seeded.hpp"
#include "families/scan/shape.hpp"

namespace accy {
namespace scan {
namespace {

// The row of `index`, whose place along the axis is overwritten.
void reference_row(const Scan& scan, const Operation& operation, std::span<const Tensor> tensors,
                   int axis, Dims index) {
  const Tensor& x = tensors.front();
  const Tensor& out = tensors.back();
  const Index length = x.shape()[axis];
  const auto is_head = [&](Index i) {
    if (i == 0 || i == length) return true;
    index[axis] = i;
    return tensors.size() == 3 && *element_at(tensors[1], index) != std::byte{0};
  };
  const Scalar identity = operation.identity.evaluate({});
  Scalar total;
  for (Index done = 0; done < length; ++done) {
    const Index i = scan.reverse ? length - 1 - done : done;
    const bool restart = is_head(scan.reverse ? i + 1 : i);
    index[axis] = i;
    const Scalar element = convert(load(element_at(x, index), x.dtype()), operation.accumulator);
    const Scalar before = restart ? identity : total;
    total = restart && !operation.seeded ? element : operation.apply(before, element);
    store(element_at(out, index), out.dtype(), scan.exclusive ? before : total);
  }
}

class ScanFamily final : public Family {
 public:
  ScanFamily() {
    info_.grid =
        "f32:RxN --grid R=1..65536,N=8..16777216,RN=1024..16777216\n"
        "f32:NxC --axis 0 --grid C=2..65536,N=8..1048576,NC=1024..16777216";
  }

  const Info& info() const override { return info_; }

  std::vector<Role> roles(OpView /*op*/, std::size_t tensors) const override {
    const Role out{.name = "out", .access = Role::Access::write, .in_place_of = 0};
    if (tensors == 2) return {{.name = "x"}, out};
    if (tensors == 3) return {{.name = "x"}, {.name = "heads"}, out};
    refuse("takes 2 tensors (x, out) or 3 (x, heads, out), not {}", tensors);
  }

  void check(OpView op, std::span<const Layout> tensors) const override {
    const Layout& x = tensors.front();
    const Layout& out = tensors.back();
    const auto scan = decode<Scan>(op);
    normalize_axis(scan.axis, x, "x");
    if (out.shape != x.shape) refuse("out must have x's shape: x is {}, out is {}", x, out);
    if (tensors.size() == 3) {
      const Layout& heads = tensors[1];
      if (heads.shape != x.shape)
        refuse("heads must have x's shape: x is {}, heads is {}", x, heads);
      if (heads.dtype != DType::boolean && heads.dtype != DType::u8) {
        refuse("heads must be bool or u8, and is {}", heads);
      }
    }
    [[maybe_unused]] const Operation parsed(scan, x.dtype, out.dtype);
  }

  Problem analyze(Request& request) const override {
    const Shape shape(request);
    Catalog<Shape> catalog(shape, shape.key());
    (request.device.is_cuda() ? offer_cuda_algorithms : offer_cpu_algorithms)(catalog);
    return catalog.take();
  }

  std::vector<Layout> outputs(OpView op, std::span<const Layout> inputs,
                              std::optional<DType> dtype) const override {
    if (inputs.empty() || inputs.size() > 2) {
      refuse("takes 1 input (x) or 2 (x, heads), not {}", inputs.size());
    }
    const Combine kind = classify_combine(decode<Scan>(op).combine);
    return {
        Layout::row_major(dtype.value_or(combined_type(kind, inputs[0].dtype)), inputs[0].shape)};
  }

  Sample sample(const DeviceInfo& device, Random& random) const override {
    return sample_scan(device, random);
  }

  void fill(OpView op, std::span<const Tensor> tensors, Random& random) const override {
    const auto scan = decode<Scan>(op);
    const Tensor& x = tensors.front();
    const Index length = x.shape()[normalize_axis(scan.axis, Layout::of(x), "x")];
    fill_for_combining(Operation(scan, x.dtype(), tensors.back().dtype()), x, length, random);
    if (tensors.size() == 3) fill_heads(tensors[1], length, random);
  }

  double tolerance(OpView op, std::span<const Layout> tensors) const override {
    const auto scan = decode<Scan>(op);
    const Layout& x = tensors.front();
    const DType output = tensors.back().dtype;
    return combining_tolerance(Operation(scan, x.dtype, output), x.dtype, output,
                               x.shape[normalize_axis(scan.axis, x, "x")]);
  }

  void reference(OpView op, std::span<const Tensor> tensors) const override {
    const auto scan = decode<Scan>(op);
    const Tensor& x = tensors.front();
    const Operation operation(scan, x.dtype(), tensors.back().dtype());
    const int axis = normalize_axis(scan.axis, Layout::of(x), "x");
    Dims row_starts = x.shape();
    row_starts[axis] = 1;
    for_each_index(row_starts, [&](const Dims& index) {
      reference_row(scan, operation, tensors, axis, index);
    });
  }

 private:
  Info info_ = describe_family<Scan>("Running totals of x along an axis, restarting at any heads");
};

}  // namespace
}  // namespace scan

const Family* make_scan_family() { return new scan::ScanFamily; }

}  // namespace accy
