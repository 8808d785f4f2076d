#include "families/scan/problem.hpp"

#include <cstdlib>
#include <numeric>

#include "families/common/types.hpp"

namespace accy::scan {
namespace {

double scan_traffic(const Shape& shape, const Dims& strides, Index line) {
  const Index sizes[] = {bytes_of(shape.in_type), bytes_of(shape.out_type),
                         shape.segmented ? 1 : 0};
  Index bytes = 0;
  for (int t = 0; t < 3; ++t) bytes += std::min(std::abs(strides[t]) * sizes[t], line);
  return shape.elements() * double(bytes);
}

}  // namespace

Shape::Shape(const Request& request, int axis)
    : device(request.device),
      in_type(request.operands.front().dtype),
      out_type(request.operands.back().dtype),
      operation(decode<Scan>(request.op), in_type, out_type),
      in_order(why_in_order(decode<Scan>(request.op).combine, in_type, out_type, device)),
      segmented(request.operands.size() == 3),
      in_place(request.operands.back().in_place()) {
  const auto scan = decode<Scan>(request.op);
  const int operands[] = {0, segmented ? 2 : 1, segmented ? 1 : 0};
  const Operand& x = request.operands.front();
  // Out goes last, so that the walk follows its order in memory.
  const Operand ordered[] = {x, request.operands[operands[kHeads]], request.operands.back()};
  rows = fold_rows(ordered, axis);
  std::swap(rows.steps[kOut], rows.steps[kHeads]);
  std::swap(rows.walk.strides[kOut], rows.walk.strides[kHeads]);

  for (int t = 0; t < 3; ++t) {
    const Operand& operand = request.operands[operands[t]];
    const Index size = bytes_of(operand.dtype);
    starts[t] = BufferRef::of_operand(operands[t]);
    alignments[t] = row_alignment(operand, 0, {});
    if (t != kHeads) {
      const Dims& strides = rows.walk.strides[t];
      const Index alignment =
          std::accumulate(strides.begin(), strides.end(), alignments[t], std::gcd<Index, Index>);
      aligned = aligned && alignment >= 16 / widest();
    }
    if (!scan.reverse || length() == 1) continue;
    // Going down, the total restarts just below a head, so the flags are read one index higher.
    const Index first = segmented && t == kHeads ? length() : length() - 1;
    starts[t].offset = first * rows.steps[t] * size;
    rows.steps[t] = -rows.steps[t];
  }
}

Index Shape::direction() const {
  const Index step = rows.steps[kOut];
  return std::abs(step) == 1 && rows.steps[kX] == step && rows.steps[kHeads] == step ? step : 0;
}

bool Shape::has_contiguous_columns() const {
  return column_stride(kX) == 1 && column_stride(kOut) == 1 &&
         (column_stride(kHeads) == 1 || column_stride(kHeads) == 0);
}

double Shape::traffic_along(Index line) const { return scan_traffic(*this, rows.steps, line); }

double Shape::traffic_across(Index line) const {
  if (columns() == 1) return scan_traffic(*this, {line, line, line}, line);
  return scan_traffic(*this, {column_stride(kX), column_stride(kOut), column_stride(kHeads)}, line);
}

ProblemKey Shape::key() const {
  const std::string_view layout = has_contiguous_columns() ? "columns"
                                  : direction() > 0        ? "up"
                                  : direction() < 0        ? "down"
                                                           : "strided";
  const Index neighbours = has_contiguous_columns() ? columns() : 1;
  return {
      .operation = formatted(
          "out={} combine={} exclusive={:d} segmented={:d} layout={} aligned={:d} in_place={:d}",
          out_type, operation.combine.canonical(), operation.exclusive, segmented, layout,
          device.is_cuda() && aligned, in_place),
      .dtype = in_type,
      .extents = {count() / neighbours, length(), neighbours}};
}

KernelBuilder Shape::kernel(std::string_view file, const Walk& walk) const {
  KernelBuilder builder(device, file);
  operation.define_in(builder);
  builder.type("In", in_type)
      .type("Out", out_type)
      .flag("kSegmented", segmented)
      .flag("kExclusive", operation.exclusive)
      .flag("kSeeded", operation.seeded)
      .pointer("x", "const In", starts[kX])
      .pointer("heads", "const u8", starts[kHeads])
      .pointer("out", "Out", starts[kOut])
      .index("x_step", rows.steps[kX])
      .index("heads_step", rows.steps[kHeads])
      .index("out_step", rows.steps[kOut])
      .index("length", length())
      .walk("rows", walk);
  return builder;
}

}  // namespace accy::scan
