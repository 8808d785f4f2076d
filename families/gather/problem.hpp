// A gather and a compaction with their axes folded, and their tuning keys.
#pragma once

#include "accy/ops/compact.hpp"
#include "accy/ops/gather.hpp"
#include "accy/ops/take_along_axis.hpp"
#include "families/common/definition.hpp"
#include "families/common/kernel_builder.hpp"

namespace accy::gathering {

// The ops that select by indices.
template <class Op>
concept Indexed = std::same_as<Op, Gather> || std::same_as<Op, TakeAlongAxis>;

// Counted from the front.
int axis_of(const Indexed auto& op, const Layout& x) { return normalize_axis(op.axis, x, "x"); }
// X's shape, with the indices' in place of that axis.
Dims gathered_shape(const Dims& x, const Dims& indices, int axis);
// X with one element along that axis, as it broadcasts against the indices of a TakeAlongAxis.
Layout first_along(const Layout& x, int axis);

struct GatherShape {
  static constexpr int kX = 0;
  static constexpr int kIndices = 1;
  static constexpr int kOut = 2;

  // The operands are x, indices and out.
  GatherShape(const Indexed auto& op, const DeviceInfo& device_info,
              std::span<const Operand> operands)
      : GatherShape(device_info, operands, axis_of(op, operands[kX]),
                    strides_over_out(op, operands)) {}

  DeviceInfo device;
  DType in_type;  // unsigned, as is out_type, if the cast only moves bits
  DType index_type;
  DType out_type;
  BufferRef starts[3] = {BufferRef::of_operand(0), BufferRef::of_operand(1),
                         BufferRef::of_operand(2)};
  int axis;
  Index axis_size;    // of x
  Index axis_stride;  // in x
  Index index_count;
  // Over out's elements. X's offsets leave out what the index adds.
  Walk walk;
  // What every row of x and out is aligned to, in elements.
  Index alignment = 1;

  int column_axis() const { return walk.rank() - 1; }
  Index columns() const { return walk.sizes[column_axis()]; }
  Index step(int tensor) const { return walk.strides[tensor][column_axis()]; }
  double elements() const { return double(walk.count()); }
  Index widest() const { return std::max(bytes_of(decoded_type(in_type)), bytes_of(out_type)); }
  // Whether one index selects a whole row, contiguous on both sides.
  bool moves_rows() const { return step(kX) == 1 && step(kIndices) == 0 && step(kOut) == 1; }
  // Whether CUDA can move those rows in whole packs, of 16 bytes on the wider side.
  bool moves_packs() const;
  // The bytes that memory moves, `line` at a time, if indices are random.
  double traffic(Index line) const;

  ProblemKey key() const;
  // With the types, the pointers and the gathered axis.
  KernelBuilder kernel(std::string_view file) const;

 private:
  using Strides = std::array<Dims, 3>;  // of each operand, along out's axes

  static Strides strides_over_out(const Gather& op, std::span<const Operand> operands);
  static Strides strides_over_out(const TakeAlongAxis& op, std::span<const Operand> operands);
  GatherShape(const DeviceInfo& device_info, std::span<const Operand> operands, int gathered_axis,
              const Strides& strides);
};

struct CompactShape {
  // The mask is data, so costs take half the rows to be kept.
  static constexpr double kKeptShare = 0.5;

  // The operands are x, mask, out and count.
  explicit CompactShape(const Request& request);

  DeviceInfo device;
  Operand x;
  Operand mask;
  Operand out;
  DType count_type;
  DType in_type;
  DType out_type;
  Walk row;  // over one row, in x and out

  Index rows() const { return x.shape[0]; }
  Index columns() const { return row.sizes[row.rank() - 1]; }
  Index step(int tensor) const { return row.strides[tensor][row.rank() - 1]; }
  bool has_contiguous_rows() const { return row.count() > 1 && step(0) == 1 && step(1) == 1; }
  DType mask_type() const;
  // The bytes that memory moves.
  double traffic() const;

  ProblemKey key() const;
  // With the mask, the count and the rows.
  KernelBuilder kernel(std::string_view file) const;
};

// Why a candidate is unfit, on either back end.
inline constexpr std::string_view kNeedsRows = "needs contiguous rows that one index selects whole";
inline constexpr std::string_view kNeedsElements = "needs rows of one element";

void offer_cpu_algorithms(Catalog<GatherShape>& catalog);
void offer_cpu_algorithms(Catalog<CompactShape>& catalog);
void offer_cuda_algorithms(Catalog<GatherShape>& catalog);
void offer_cuda_algorithms(Catalog<CompactShape>& catalog);

Testing<Gather> gather_testing();
Testing<TakeAlongAxis> take_along_axis_testing();
Testing<Compact> compact_testing();

}  // namespace accy::gathering
