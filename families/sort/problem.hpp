// Calls of Sort, Argsort and TopK as their algorithms see them: contiguous rows of keys, and the
// values or indices that move with the keys.
#pragma once

#include <array>
#include <bit>

#include "accy/ops/sort.hpp"
#include "accy/ops/topk.hpp"
#include "families/common/definition.hpp"
#include "families/common/kernel_builder.hpp"
#include "families/common/types.hpp"

namespace accy::sort {

// What moves with the keys: nothing, the caller's values, or the keys' own positions.
enum class Form { keys, values, indices };

// That of a call of Sort or Argsort with so many tensors.
template <class Op>
Form form_of(std::size_t tensors) {
  if (std::is_same_v<Op, Argsort>) return Form::indices;
  return tensors == 2 ? Form::keys : Form::values;
}

// The rows of one tensor.
struct Array {
  BufferRef buffer{};
  Dims strides{};  // over KeyRows::row_sizes
  Index step = 1;  // along a row; only TopK's outputs may have another
};

struct Arrays {
  Array keys{};
  Array values{};  // or indices
};

// What the three ops have in common.
struct KeyRows {
  KeyRows(const Request& request, Form call_form, int axis, bool greatest_first);

  DeviceInfo device;
  Form form;
  bool descending;
  DType key_type;
  Index key_bytes;
  Index value_bytes = 0;  // 0 with keys alone
  Index length;
  Index rows = 1;
  Dims row_sizes;  // the other axes, folded
  Arrays in;
  Arrays out;
  bool strided = false;  // whether a tensor had to be copied to make its rows contiguous

  // Whether the order of equal keys shows in the result.
  bool stable() const { return form != Form::keys; }
  double count() const { return double(rows) * double(length); }
  double input_bytes() const { return count() * double(key_bytes); }

  // A launch of a file in kernels/, with what kernels/order.hpp declares. It reads rows of `keys`
  // keys in `from`, and writes `to`.
  KernelBuilder kernel(std::string_view file, const Arrays& from, const Arrays& to,
                       Index keys) const;

  // Dense rows of that many elements, in the program's workspace.
  Array scratch_rows(Index element_bytes, Index elements, Program& program) const;
  // Rows of that many elements, as a tensor for another op.
  Call::View view(const Array& array, DType dtype, Index elements) const;

 protected:
  // Sets the rows and arrays from the operands that hold in.keys, in.values, out.keys and
  // out.values. An array that the op lacks repeats another operand, and is never touched.
  void locate(const Request& request, std::array<int, 4> operands, int axis);
};

// Sort and Argsort.
struct Shape : KeyRows {
  // Stages outputs that are strided along the axis or of another type. A strided input is first
  // copied to its output and sorted there, which needs no memory.
  //
  // Kernels move no complex values. They move their positions, by which those are then gathered.
  Shape(Request& request, Form call_form, int axis, bool greatest_first);

  bool in_place = false;       // whether the keys or the values are
  Program prologue;            // those copies, with which every candidate's program starts
  std::optional<Call> gather;  // of complex values, with which it must end

  // Read and written by one pass over keys and values.
  double pass_bytes() const { return 2 * count() * double(key_bytes + value_bytes); }
  int position_bits() const { return std::bit_width(static_cast<std::uint64_t>(length - 1)); }
  // Whether every tensor's rows lie end to end.
  bool dense() const;

  ProblemKey key() const;
  using KeyRows::kernel;
  KernelBuilder kernel(std::string_view file) const { return kernel(file, in, out, length); }
  // The prologue, and then one launch.
  Program program(Launch launch) const;

  // Scratch for a copy of all keys and values.
  Arrays spare_copy(Program& program) const;
  void copy(const Arrays& from, const Arrays& to, Program& program) const;

 private:
  void locate_with_positions(Request& request, std::array<int, 4> operands, int axis);
};

// TopK: an argsort that stops after k keys, and returns those keys too.
struct TopKShape : KeyRows {
  // Stages an x that is strided along the axis, and values of another type.
  TopKShape(Request& request, const TopK& op, int axis);

  Index k;
  DType index_type;

  ProblemKey key() const;
  // These add what kernels/topk.hpp needs.
  KernelBuilder level_kernel(std::string_view file, const Arrays& from, const Arrays& to,
                             Index keys) const;
  KernelBuilder kernel(std::string_view file) const { return level_kernel(file, in, out, length); }

  // Orders results that were written in the order of their indices.
  Call sort_results() const;
  // The predicted times of that, and of an argsort of every key.
  double sort_results_ns() const;
  double argsort_ns() const;
};

// Why a candidate for rows of up to `most` keys is unfit; empty if it is not.
inline std::string longer_than(Index most, const KeyRows& shape) {
  return shape.length > most ? formatted("takes rows of up to {} keys", most) : "";
}

// The candidates. Those of either device end with the last resort.
void offer_cpu_algorithms(Catalog<Shape>& catalog);
void offer_cuda_short_rows(Catalog<Shape>& catalog);
void offer_cuda_algorithms(Catalog<Shape>& catalog);
void offer_last_resort(Catalog<Shape>& catalog);
void offer_cpu_algorithms(Catalog<TopKShape>& catalog);
void offer_cuda_algorithms(Catalog<TopKShape>& catalog);
void offer_last_resort(Catalog<TopKShape>& catalog);

// std::stable_sort on each row.
void reference_sort(Form form, int axis, bool descending, std::span<const Tensor> tensors);

Testing<Sort> sort_testing();
Testing<Argsort> argsort_testing();
Testing<TopK> topk_testing();

}  // namespace accy::sort
