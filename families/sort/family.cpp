// Sort, Argsort and TopK. The first two have the same fields and candidates, and differ only in
// their tensors. TopK is the first k of the stable sort, found without sorting the rest.
#include <limits>

#include "families/sort/testing.hpp"

namespace accy {
namespace sort {
namespace {

// Refuses an output whose type cannot hold the positions along an axis of that length.
void check_positions(const Layout& indices, Index length) {
  if (indices.dtype != DType::i32 && indices.dtype != DType::i64) {
    refuse("indices must be i32 or i64, not {}", indices);
  }
  if (indices.dtype == DType::i32 && length - 1 > std::numeric_limits<std::int32_t>::max()) {
    refuse("indices is {}, but i32 cannot count an axis of {} keys; use i64", indices, length);
  }
}

template <class Op>
class RowSortFamily : public SortTesting<Op> {
 public:
  explicit RowSortFamily(std::string_view summary) : info_(describe_family<Op>(summary)) {
    info_.grid = "f32:RxN --grid R=1..65536,N=8..16777216,RN=1024..16777216";
  }

  const Family::Info& info() const override { return info_; }

  void check(OpView op, std::span<const Layout> tensors) const override {
    const std::vector<Role> names = this->roles(op, tensors.size());
    axis_of(op, tensors[0]);
    for (std::size_t i = 1; i < tensors.size(); ++i) {
      if (tensors[i].shape != tensors[0].shape) {
        refuse("{0} must have the shape of keys: keys is {1}, {0} is {2}", names[i].name,
               tensors[0], tensors[i]);
      }
    }
  }

  Problem analyze(Request& request) const override {
    return make_problem(Shape(request, form_of<Op>(request.operands.size()),
                              axis_of(request.op, request.operands[0]),
                              decode<Op>(request.op).descending));
  }

 protected:
  static int axis_of(OpView op, const Layout& keys) {
    return normalize_axis(decode<Op>(op).axis, keys, "keys");
  }

 private:
  Family::Info info_;
};

class SortFamily final : public RowSortFamily<Sort> {
 public:
  SortFamily() : RowSortFamily("Sort keys along an axis, and values with them if given") {}

  std::vector<Role> roles(OpView /*op*/, std::size_t tensors) const override {
    constexpr auto kWrite = Role::Access::write;
    if (tensors == 2)
      return {{.name = "keys"}, {.name = "out", .access = kWrite, .in_place_of = 0}};
    if (tensors != 4) {
      refuse("takes 2 tensors, keys and out, or 4, keys, values, keys_out and values_out; not {}",
             tensors);
    }
    return {{.name = "keys"},
            {.name = "values"},
            {.name = "keys_out", .access = kWrite, .in_place_of = 0},
            {.name = "values_out", .access = kWrite, .in_place_of = 1}};
  }

  // A given type is that of the sorted keys.
  std::vector<Layout> outputs(OpView /*op*/, std::span<const Layout> inputs,
                              std::optional<DType> dtype) const override {
    if (inputs.empty() || inputs.size() > 2) {
      refuse("takes 1 input, keys, or 2, keys and values; not {}", inputs.size());
    }
    std::vector<Layout> layouts;
    for (const Layout& input : inputs)
      layouts.push_back(Layout::row_major(input.dtype, input.shape));
    if (dtype) layouts[0].dtype = *dtype;
    return layouts;
  }
};

class ArgsortFamily final : public RowSortFamily<Argsort> {
 public:
  ArgsortFamily() : RowSortFamily("The indices that sort keys stably along an axis") {}

  std::vector<Role> roles(OpView /*op*/, std::size_t tensors) const override {
    if (tensors != 2) refuse("takes 2 tensors, keys and indices, not {}", tensors);
    return {{.name = "keys"}, {.name = "indices", .access = Role::Access::write}};
  }

  void check(OpView op, std::span<const Layout> tensors) const override {
    RowSortFamily::check(op, tensors);
    check_positions(tensors[1], tensors[0].shape[axis_of(op, tensors[0])]);
  }

  std::vector<Layout> outputs(OpView /*op*/, std::span<const Layout> inputs,
                              std::optional<DType> dtype) const override {
    if (inputs.size() != 1) refuse("takes 1 input, keys, not {}", inputs.size());
    return {Layout::row_major(dtype.value_or(DType::i64), inputs[0].shape)};
  }
};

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

class TopKFamily final : public TopKTesting {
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
    check_positions(tensors[2], x.shape[normalize_axis(op.axis, x, "x")]);
  }

  Problem analyze(Request& request) const override {
    const auto op = decode<TopK>(request.op);
    return make_problem(TopKShape(request, op, normalize_axis(op.axis, request.operands[0], "x")));
  }

  // A given type is that of the values.
  std::vector<Layout> outputs(OpView op, std::span<const Layout> inputs,
                              std::optional<DType> dtype) const override {
    if (inputs.size() != 1) refuse("takes 1 input, x, not {}", inputs.size());
    const Dims shape = result_shape(decode<TopK>(op), inputs[0]);
    return {Layout::row_major(dtype.value_or(inputs[0].dtype), shape),
            Layout::row_major(DType::i64, shape)};
  }

 private:
  Info info_ = describe_family<TopK>("The k greatest of x along an axis, and their indices");
};

}  // namespace
}  // namespace sort

const Family* make_sort_family() { return new sort::SortFamily; }
const Family* make_argsort_family() { return new sort::ArgsortFamily; }
const Family* make_topk_family() { return new sort::TopKFamily; }

}  // namespace accy
