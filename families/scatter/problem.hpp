// A Scatter with its axes folded, and its tuning key.
#pragma once

#include "accy/ops/scatter.hpp"
#include "families/common/combiner.hpp"
#include "families/common/definition.hpp"
#include "families/common/types.hpp"

namespace accy::scattering {

inline constexpr int kValues = 0;
inline constexpr int kIndices = 1;
inline constexpr int kOut = 2;

inline int axis_of(const Scatter& op, const Layout& out) {
  return normalize_axis(op.axis, out, "out");
}
// What the values broadcast to: out's shape, with the indices' in place of the axis.
Dims selected_shape(const Scatter& op, const Layout& indices, const Layout& out);
// Over the indices in row-major order, in the values.
Walk walk_of_list(const Scatter& op, const Layout& values, const Layout& indices,
                  const Layout& out);

// The type that the operator's accumulator is chosen for. Out's own values are among its terms, so
// floats must not round an integer out's, nor integers take them for the other sign.
DType term_type(DType values, DType out);
// None if the last value wins.
std::optional<Combiner> combiner_of(const Scatter& op, DType values, DType out);

// A list of `count` indices, each with a slice of values. A **key** is an index counted from the
// front. The indices are data, so every prediction takes them to be spread evenly.
struct Shape {
  // The indices are contiguous, and one step leads from each slice of values to the next.
  Shape(const Scatter& op, const Request& request);

  DeviceInfo device;
  DType in_type;  // unsigned, as is out_type, if the values only move
  DType index_type;
  DType out_type;
  std::optional<Combiner> combiner;
  bool regroups;  // whether the values of a key may be joined to each other first
  int axis;
  Index count;
  Index keys;        // the size of out's axis
  Index value_step;  // from slice to slice
  Index out_step;
  Walk slice;  // over one, in the values and out

  Index elements() const { return count * slice.count(); }
  DType accumulator() const { return combiner ? combiner->accumulator : out_type; }
  bool is_float_sum() const { return combiner && combiner->is_float_sum(); }
  // Whether a slice's innermost axis lies closer together in out than the slices do. Its elements
  // are then the **columns** of a row. Each position along the other axes is a **plane**.
  bool has_rows() const;
  Index columns() const { return has_rows() ? slice.sizes[slice.rank() - 1] : 1; }
  Walk planes() const { return has_rows() ? slice.without(slice.rank() - 1) : slice; }

  // The bytes of the indices and values.
  double list_bytes() const;
  // The bytes that memory moves, `line` at a time, to visit the rows at random.
  double scattered_bytes(DType dtype, Index line) const;

  ProblemKey key() const;
  // With the indices and their axis.
  KernelBuilder index_kernel(std::string_view file) const;
  // Also with the values, out, Acc, combine and kFloatSum. If the last value wins, combine gives
  // its second operand.
  KernelBuilder kernel(std::string_view file) const;
};

// The keys in ascending order, each with its position in the list, in a program's scratch. Equal
// keys keep their order.
class SortedKeys {
 public:
  SortedKeys(const Shape& shape, Program& program);

  // Gives it `Key* sorted_keys` and `Position* positions`.
  KernelBuilder& add_to(KernelBuilder& kernel) const;
  // The step that follows the kernel that writes both.
  Call sort() const;

  // The narrowest that also holds the size of the axis, which stands for a bad index.
  static DType key_type(const Shape& shape);

 private:
  Call::View keys_;
  Call::View positions_;
};

void offer_cpu_algorithms(Catalog<Shape>& catalog);
void offer_cuda_algorithms(Catalog<Shape>& catalog);

Testing<Scatter> scatter_testing();

}  // namespace accy::scattering
