// Gather: NumPy's take.
#include "accy/ops/gather.hpp"
#include "families/common/sampling.hpp"
#include "families/gather/problem.hpp"

namespace accy {
namespace gathering {
namespace {

int axis_of(OpView op, const Layout& x) { return normalize_axis(decode<Gather>(op).axis, x, "x"); }

Dims gathered_shape(const Dims& x, const Dims& indices, int axis) {
  Dims shape;
  for (int i = 0; i < std::ssize(x); ++i) {
    if (i != axis) shape.push_back(x[i]);
    for (std::size_t j = 0; i == axis && j < indices.size(); ++j) shape.push_back(indices[j]);
  }
  return shape;
}

class GatherFamily final : public Family {
 public:
  GatherFamily() { info_.grid = "f32:65536xN i64:M --grid M=16..16384,N=1..1024"; }

  const Info& info() const override { return info_; }

  std::vector<Role> roles(OpView /*op*/, std::size_t tensors) const override {
    if (tensors != 3) refuse("takes 3 tensors, x, indices and out, not {}", tensors);
    return {{.name = "x"},
            {.name = "indices", .constrained = true},
            {.name = "out", .access = Role::Access::write}};
  }

  void check(OpView op, std::span<const Layout> tensors) const override {
    const Layout& x = tensors[0];
    const Layout& indices = tensors[1];
    const Dims shape = gathered_shape(x.shape, indices.shape, axis_of(op, x));
    if (indices.dtype != DType::i32 && indices.dtype != DType::i64) {
      refuse("indices must be i32 or i64, and is {}", indices);
    }
    if (tensors[2].shape != shape) {
      refuse("out must have the shape {}: x is {}, indices is {}, out is {}", shape, x, indices,
             tensors[2]);
    }
  }

  Problem analyze(Request& request) const override {
    // The CPU checks the indices as one contiguous run.
    const Operand& indices = request.operands[Shape::kIndices];
    const Walk order = Walk{indices.shape, {indices.strides}}.merged();
    const bool contiguous = order.count() == 1 || order.strides[0] == Dims{1};
    if (!request.device.is_cuda() && !contiguous) {
      request.stage(Shape::kIndices, Layout::row_major(indices.dtype, indices.shape));
    }
    const Shape shape(request.device, request.operands, axis_of(request.op, request.operands[0]));
    Catalog<Shape> catalog(shape, shape.key());
    offer_algorithms(catalog);
    return catalog.take();
  }

  std::vector<Layout> outputs(OpView op, std::span<const Layout> inputs,
                              std::optional<DType> dtype) const override {
    if (inputs.size() != 2) refuse("takes 2 inputs, x and indices, not {}", inputs.size());
    const Layout& x = inputs[0];
    return {Layout::row_major(dtype.value_or(x.dtype),
                              gathered_shape(x.shape, inputs[1].shape, axis_of(op, x)))};
  }

  void check_data(OpView op, std::span<const Layout> inputs, std::size_t input,
                  const Tensor& values) const override {
    if (input != Shape::kIndices) return;
    const int axis = axis_of(op, inputs[Shape::kX]);
    const Index size = inputs[Shape::kX].shape[axis];
    Index position = 0;
    for_each_index(values.shape(), [&](const Dims& place) {
      const auto index = load(element_at(values, place), values.dtype()).as<Index>();
      if (index < -size || index >= size) {
        refuse_data("indices holds {} at position {}, but axis {} of x has size {}", index,
                    position, axis, size);
      }
      ++position;
    });
  }

  Sample sample(const DeviceInfo& device, Random& random) const override {
    const DType input = random_type(random);
    const DType output = random.chance(0.7) ? input : random_type(random);
    Dims shape = random_shape(2, 300, random);
    const Index budget = (device.is_cuda() ? 8'000 : 40'000) / Layout{.shape = shape}.size();
    const Index axis = random.between(0, std::ssize(shape));
    shape.push_back(random_size(100, random));
    std::swap(shape[axis], shape[shape.size() - 1]);
    const Dims picks = random_shape(2, budget, random);
    const Dims out_shape = gathered_shape(shape, picks, static_cast<int>(axis));
    return {
        Gather{random.chance(0.5) ? axis : axis - std::ssize(shape)},
        {random_layout(input, shape, Role::Access::read, random),
         random_layout(random.pick({DType::i32, DType::i64}), picks, Role::Access::read, random),
         random_layout(output, out_shape, Role::Access::write, random)}};
  }

  void fill(OpView op, std::span<const Tensor> tensors, Random& random) const override {
    fill_for_casting(tensors[0], random);
    Index size = tensors[0].shape()[axis_of(op, Layout::of(tensors[0]))];
    if (size == 0 && tensors[2].size() != 0) refuse("no index is valid for an empty axis");
    if (tensors[1].dtype() == DType::i32) size = std::min(size, Index{1} << 31);
    generate(tensors[1], [&] { return size == 0 ? 0 : random.between(-size, size - 1); });
  }

  void reference(OpView op, std::span<const Tensor> tensors) const override {
    const Tensor& x = tensors[0];
    const Tensor& indices = tensors[1];
    const int axis = axis_of(op, Layout::of(x));
    for_each_index(tensors[2].shape(), [&](const Dims& target) {
      const std::span<const Index> place(target.data(), target.size());
      const std::size_t rank = indices.shape().size();
      const auto index =
          load(element_at(indices, place.subspan(axis, rank)), indices.dtype()).as<Index>();
      Dims source(place.first(axis));
      source.push_back(index < 0 ? index + x.shape()[axis] : index);
      for (const Index later : place.subspan(axis + rank)) source.push_back(later);
      move_element(x, source, tensors[2], target);
    });
  }

 private:
  Info info_ = describe_family<Gather>("The parts of x that indices select along an axis");
};

}  // namespace
}  // namespace gathering

const Family* make_gather_family() { return new gathering::GatherFamily; }

}  // namespace accy
