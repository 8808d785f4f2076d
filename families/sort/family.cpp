// Sort and Argsort. They have the same fields and candidates, and differ only in their tensors.
#include "accy/ops/sort.hpp"
#include "families/sort/host.hpp"
#include "families/sort/shape.hpp"

namespace accy {
namespace sort {
namespace {

template <class Op>
class RowSortFamily : public Family {
 public:
  explicit RowSortFamily(std::string_view summary) : info_(describe_family<Op>(summary)) {
    info_.grid = "f32:RxN --grid R=1..65536,N=8..16777216,RN=1024..16777216";
  }

  const Info& info() const override { return info_; }

  void check(OpView op, std::span<const Layout> tensors) const override {
    const std::vector<Role> names = roles(op, tensors.size());
    axis_of(op, tensors[0]);
    for (std::size_t i = 1; i < tensors.size(); ++i) {
      if (tensors[i].shape != tensors[0].shape) {
        refuse("{0} must have the shape of keys: keys is {1}, {0} is {2}", names[i].name,
               tensors[0], tensors[i]);
      }
    }
  }

  Problem analyze(Request& request) const override {
    const Shape shape(request, form_of(request.operands.size()),
                      axis_of(request.op, request.operands[0]), decode<Op>(request.op).descending);
    Catalog<Shape> catalog(shape, shape.key());
    if (request.device.is_cuda()) {
      offer_cuda_short_rows(catalog);
      offer_cuda_long_rows(catalog);
    } else {
      offer_cpu_algorithms(catalog);
    }
    offer_merge_sort(catalog);
    return catalog.take();
  }

  Sample sample(const DeviceInfo& device, Random& random) const override {
    SampledCall call = sample_call(form_of(random.pick({2, 4})), device, random);
    return {Op{.axis = call.axis, .descending = random.chance(0.5)}, std::move(call.layouts)};
  }

  void fill(OpView /*op*/, std::span<const Tensor> tensors, Random& random) const override {
    fill_keys(tensors[0], random);
    if (form_of(tensors.size()) == Form::values) fill_values(tensors[1], random);
  }

  void reference(OpView op, std::span<const Tensor> tensors) const override {
    reference_sort(form_of(tensors.size()), axis_of(op, Layout::of(tensors[0])),
                   decode<Op>(op).descending, tensors);
  }

 protected:
  static Form form_of(std::size_t tensors) {
    return std::is_same_v<Op, Argsort> ? Form::indices : tensors == 2 ? Form::keys : Form::values;
  }
  static int axis_of(OpView op, const Layout& keys) {
    return normalize_axis(decode<Op>(op).axis, keys, "keys");
  }

 private:
  Info info_;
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

}  // namespace
}  // namespace sort

const Family* make_sort_family() { return new sort::SortFamily; }
const Family* make_argsort_family() { return new sort::ArgsortFamily; }

}  // namespace accy
