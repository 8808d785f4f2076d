// A call of SegmentSum as its algorithms see it: rows of x, which the offsets cut into segments.
#pragma once

#include <cstdlib>
#include <numeric>

#include "accy/ops/segment_sum.hpp"
#include "families/common/combiner.hpp"
#include "families/common/definition.hpp"
#include "families/common/types.hpp"

namespace accy::segments {

// The offsets are data, so every prediction takes the segments to be equally long.
struct Shape {
  explicit Shape(const Request& request)
      : device(request.device),
        x(request.operands[0]),
        offsets(request.operands[1]),
        out(request.operands[2]),
        // Kernels pad with the identity, and 0 + -0 would lose the sign.
        combiner("sum", "-0", x.dtype, out.dtype) {
    const Dims strides[] = {without_axis(out.strides, 0), without_axis(x.strides, 0)};
    columns = fold(without_axis(x.shape, 0), strides);
    std::swap(columns.strides[0], columns.strides[1]);
  }

  DeviceInfo device;
  Operand x;
  Operand offsets;
  Operand out;
  Combiner combiner;
  Walk columns;  // over one row, in x and out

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
    return {.operation = formatted("out={} offsets={} layout={} aligned={:d}", out.dtype,
                                   offsets.dtype, layout, device.is_cuda() && aligned()),
            .dtype = x.dtype,
            .extents = {segments(), mean_length(), columns.count()},
            .weights = {1, 1, 1}};
  }

  KernelBuilder kernel(std::string_view file) const {
    KernelBuilder builder(device, file);
    combiner.define_in(builder);
    builder.type("In", x.dtype)
        .type("Offset", offsets.dtype)
        .type("Out", out.dtype)
        .pointer("x", "const In", BufferRef::of_operand(0))
        .pointer("offsets", "const Offset", BufferRef::of_operand(1))
        .pointer("out", "Out", BufferRef::of_operand(2))
        .index("rows", rows())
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

}  // namespace accy::segments
