// A call of SegmentReduce as its algorithms see it: rows of x, which the offsets cut into segments.
#pragma once

#include <cstdlib>
#include <numeric>

#include "accy/ops/segment_reduce.hpp"
#include "accy/ops/segment_sum.hpp"
#include "families/common/combiner.hpp"
#include "families/common/definition.hpp"
#include "families/common/types.hpp"

namespace accy::segments {

// SegmentSum is SegmentReduce with its default fields.
inline SegmentReduce reduction_of(const SegmentSum& /*op*/) { return {}; }
inline SegmentReduce reduction_of(const SegmentReduce& op) { return op; }

inline Combiner combiner_of(const SegmentReduce& op, DType input, DType output) {
  return {op.combine, op.identity, input, output};
}

// The offsets are data, so every prediction takes the segments to be equally long.
struct Shape {
  Shape(const SegmentReduce& op, const Request& request)
      : device(request.device),
        x(request.operands[0]),
        offsets(request.operands[1]),
        out(request.operands[2]),
        stated(combiner_of(op, x.dtype, out.dtype)),
        // Kernels pad with the identity, and 0 + -0 would lose the sign.
        combiner(op.combine, stated.is_float_sum() ? "-0" : "", x.dtype, out.dtype),
        in_order(why_in_order(op.combine, x.dtype, out.dtype, device)) {
    const Dims strides[] = {without_axis(out.strides, 0), without_axis(x.strides, 0)};
    columns = fold(without_axis(x.shape, 0), strides);
    std::swap(columns.strides[0], columns.strides[1]);
  }

  DeviceInfo device;
  Operand x;
  Operand offsets;
  Operand out;
  Combiner stated;            // whose identity is the total of an empty segment
  Combiner combiner;          // whose identity is the named operator's own, and changes no bit
  std::string_view in_order;  // why rows may not be joined in groups; empty if they may
  Walk columns;               // over one row, in x and out

  Index rows() const { return x.shape[0]; }
  Index segments() const { return out.shape[0]; }
  Index mean_length() const { return ceil_div(rows(), segments()); }
  double sums() const { return double(out.size()); }
  DType accumulator() const { return arithmetic_type(combiner.accumulator); }

  // The innermost axis of a row.
  Index width() const { return columns.sizes[columns.rank() - 1]; }
  Index column_step(int tensor) const { return columns.strides[tensor][columns.rank() - 1]; }
  bool has_contiguous_columns() const { return width() > 1 && column_step(0) == 1; }
  bool has_contiguous_segments() const { return x.strides[0] == 1; }
  // Whether the contiguous axis always starts on 16 bytes.
  bool aligned() const {
    Dims strides = columns.strides[0];
    if (!has_contiguous_columns()) strides.push_back(1);
    const Index across = row_alignment(x, 0, strides);
    return (has_contiguous_columns() ? std::gcd(across, x.strides[0]) : across) *
               bytes_of(x.dtype) >=
           16;
  }

  // For accesses that are `step` elements apart.
  double traffic(Index step, Index line) const {
    return double(x.size()) * double(std::min(std::abs(step) * bytes_of(x.dtype), line)) +
           double(out.size() * bytes_of(out.dtype) + segments() * bytes_of(offsets.dtype));
  }

  ProblemKey key() const {
    const std::string_view layout = has_contiguous_columns()    ? "columns"
                                    : has_contiguous_segments() ? "segments"
                                                                : "strided";
    std::string operation = formatted("out={} offsets={} layout={} aligned={:d}", out.dtype,
                                      offsets.dtype, layout, device.is_cuda() && aligned());
    if (combiner.kind != Combine::sum) operation += " combine=" + combiner.combine.canonical();
    return {.operation = std::move(operation),
            .dtype = x.dtype,
            .extents = {segments(), mean_length(), columns.count()},
            .weights = {1, 1, 1}};
  }

  KernelBuilder kernel(std::string_view file) const {
    KernelBuilder builder(device, file);
    combiner.define_in(builder);
    builder.code(stated.identity.function("empty_total"))
        .type("In", x.dtype)
        .type("Offset", offsets.dtype)
        .type("Out", out.dtype)
        .pointer("x", "const In", BufferRef::of_operand(0))
        .pointer("offsets", "const Offset", BufferRef::of_operand(1))
        .pointer("out", "Out", BufferRef::of_operand(2))
        .index("rows", rows())
        .index("least_rows", stated.has_identity ? 0 : 1)
        .index("segments", segments())
        .index("x_row", x.strides[0])
        .index("out_row", out.strides[0])
        .index("out_column", column_step(1));
    return builder;
  }
};

// It needs the offsets contiguous.
void offer_cpu_algorithms(Catalog<Shape>& catalog);
void offer_cuda_algorithms(Catalog<Shape>& catalog);

Testing<SegmentSum> segment_sum_testing();
Testing<SegmentReduce> segment_reduce_testing();

}  // namespace accy::segments
