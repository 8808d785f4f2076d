// A call of Sort or Argsort as the kernels see it: contiguous rows of keys, and what travels along.
#pragma once

#include <bit>
#include <string_view>

#include "families/common/kernel_builder.hpp"
#include "families/common/types.hpp"
#include "runtime/family.hpp"

namespace accy::sort {

enum class Form { keys, values, indices };

// Where rows start: a buffer, and its strides over Shape::row_sizes.
struct Array {
  BufferRef buffer{};
  Dims strides{};
};

struct Arrays {
  Array keys{};
  Array values{};  // or indices
};

class Shape {
 public:
  // Stages outputs that are strided along the axis or of another type. A strided input is first
  // copied to its output and sorted there, which needs no memory.
  Shape(Request& request, Form call_form, int axis, bool descending);

  DeviceInfo device;
  Form form;
  DType key_type;
  Index key_bytes;
  Index value_bytes = 0;  // 0 with keys alone
  Index length = 1;
  Index rows = 1;
  Dims row_sizes;
  Arrays in;
  Arrays out;
  bool in_place = false;  // whether the keys or the values are

  bool stable() const { return form != Form::keys; }
  double count() const { return static_cast<double>(rows) * static_cast<double>(length); }
  // Read and written by one pass over keys and values.
  double pass_bytes() const { return 2 * count() * static_cast<double>(key_bytes + value_bytes); }
  int position_bits() const { return std::bit_width(static_cast<std::uint64_t>(length - 1)); }

  // Whether every tensor's rows lie end to end.
  bool dense() const;

  ProblemKey key() const;

  // What every candidate's program starts with.
  Program prologue() const { return prologue_; }
  // A launch with what kernels/order.hpp needs, reading `from` and writing `to`.
  KernelBuilder kernel(std::string_view file, const Arrays& from, const Arrays& to) const;
  KernelBuilder kernel(std::string_view file) const { return kernel(file, in, out); }

  // Scratch for a copy of all keys and values.
  Arrays spare_copy(Program& program) const;
  // `out`, with scratch for the keys where the op returns none.
  Arrays complete_output(Program& program) const;
  void copy(const Arrays& from, const Arrays& to, Program& program) const;

 private:
  Array scratch_array(Index element_bytes, Program& program) const;

  bool descending_;
  bool strided_ = false;
  Program prologue_;
};

// Refuses an output whose type cannot hold the positions along an axis of that length.
void check_positions(const Layout& indices, Index length);

void offer_cpu_algorithms(Catalog<Shape>& catalog);
void offer_cuda_short_rows(Catalog<Shape>& catalog);
void offer_cuda_long_rows(Catalog<Shape>& catalog);
// The last resort of both.
void offer_merge_sort(Catalog<Shape>& catalog);

}  // namespace accy::sort
