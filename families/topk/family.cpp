// TopK: the first k of the stable sort, found without sorting the rest.
#include <algorithm>

#include "families/common/sampling.hpp"
#include "families/sort/host.hpp"
#include "families/sort/shape.hpp"
#include "families/topk/shape.hpp"

namespace accy {
namespace topk {
namespace {

// x's shape, with k along the axis. Refuses a bad axis or k.
Dims result_shape(const TopK& op, const Layout& x) {
  const int axis = normalize_axis(op.axis, x, "x");
  if (op.k < 0 || op.k > x.shape[axis]) {
    refuse("k must be from 0 to {}, the length of axis {} of x, which is {}; k is {}",
           x.shape[axis], axis, x, op.k);
  }
  Dims shape = x.shape;
  shape[axis] = op.k;
  return shape;
}

class TopKFamily final : public Family {
 public:
  TopKFamily() { info_.grid = "f32:RxN --k 32 --grid R=1..256,N=64..262144"; }

  const Info& info() const override { return info_; }

  std::vector<Role> roles(OpView /*op*/, std::size_t tensors) const override {
    if (tensors != 3) refuse("takes 3 tensors, x, values and indices, not {}", tensors);
    return {{.name = "x"},
            {.name = "values", .access = Role::Access::write},
            {.name = "indices", .access = Role::Access::write}};
  }

  void check(OpView erased, std::span<const Layout> tensors) const override {
    const auto op = decode<TopK>(erased);
    const Layout& x = tensors[0];
    const Dims shape = result_shape(op, x);
    for (const int output : {1, 2}) {
      if (tensors[output].shape != shape) {
        refuse("{0} must have the shape {1}: x is {2}, k is {3}, {0} is {4}",
               output == 1 ? "values" : "indices", shape, x, op.k, tensors[output]);
      }
    }
    sort::check_positions(tensors[2], x.shape[normalize_axis(op.axis, x, "x")]);
  }

  Problem analyze(Request& request) const override {
    const Shape shape(request);
    Catalog<Shape> catalog(shape, shape.key());
    (request.device.is_cuda() ? offer_cuda_algorithms : offer_cpu_algorithms)(catalog);
    offer_full_sort(catalog);
    return catalog.take();
  }

  // A given type is that of the values.
  std::vector<Layout> outputs(OpView op, std::span<const Layout> inputs,
                              std::optional<DType> dtype) const override {
    if (inputs.size() != 1) refuse("takes 1 input, x, not {}", inputs.size());
    const Dims shape = result_shape(decode<TopK>(op), inputs[0]);
    return {Layout::row_major(dtype.value_or(inputs[0].dtype), shape),
            Layout::row_major(DType::i64, shape)};
  }

  Sample sample(const DeviceInfo& device, Random& random) const override {
    const sort::SampledCall call = sort::sample_call(sort::Form::indices, device, random);
    const Layout& x = call.layouts[0];
    const Index length = x.shape[normalize_axis(call.axis, x, "x")];
    const Index most = random.chance(0.7) ? std::min<Index>(length, 128) : length;
    const TopK op{
        .k = random_size(most, random), .axis = call.axis, .smallest = random.chance(0.5)};
    const auto output = [&](DType dtype) {
      return random_layout(dtype, result_shape(op, x), Role::Access::write, random);
    };
    return {op,
            {x, output(random.chance(0.1) ? random_type(random) : x.dtype),
             output(call.layouts[1].dtype)}};
  }

  void fill(OpView /*op*/, std::span<const Tensor> tensors, Random& random) const override {
    sort::fill_keys(tensors[0], random);
  }

  void reference(OpView erased, std::span<const Tensor> tensors) const override {
    const auto op = decode<TopK>(erased);
    const Tensor& x = tensors[0];
    const Tensor& values = tensors[1];
    const int axis = normalize_axis(op.axis, Layout::of(x), "x");
    std::vector<std::int64_t> positions(x.size());
    const Tensor sorting[] = {x, view(positions.data(), x.shape())};
    sort::reference_sort(sort::Form::indices, axis, !op.smallest, sorting);

    for_each_index(values.shape(), [&](const Dims& index) {
      Dims source = index;
      source[axis] = load(element_at(sorting[1], index), DType::i64).as<Index>();
      store(element_at(tensors[2], index), tensors[2].dtype(), source[axis]);
      move_element(x, source, values, index);
    });
  }

 private:
  Info info_ = describe_family<TopK>("The k greatest of x along an axis, and their indices");
};

}  // namespace
}  // namespace topk

const Family* make_topk_family() { return new topk::TopKFamily; }

}  // namespace accy
