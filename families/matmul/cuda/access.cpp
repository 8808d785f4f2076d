#include "families/matmul/cuda/access.hpp"

#include <numeric>

#include "accy/ops/copy.hpp"
#include "families/common/cuda_effort.hpp"

namespace accy::matmul {
namespace {

constexpr int kWidestAccess = 16;

struct Lines {
  Index count;
  Index length;
  Index stride;
};

Lines lines_of(const Matrix& matrix, Order order) {
  if (order == Order::along_outer) return {matrix.columns, matrix.rows, matrix.column_stride};
  return {matrix.rows, matrix.columns, matrix.row_stride};
}

// With each broadcast batch axis once.
Layout layout_of(const Matrix& matrix, const Dims& batch) {
  Layout layout{matrix.dtype, batch, matrix.batch_strides};
  for (std::size_t axis = 0; axis < batch.size(); ++axis) {
    if (layout.strides[axis] == 0) layout.shape[axis] = 1;
  }
  layout.shape.push_back(matrix.rows);
  layout.strides.push_back(matrix.row_stride);
  layout.shape.push_back(matrix.columns);
  layout.strides.push_back(matrix.column_stride);
  return layout;
}

}  // namespace

Access access_of(const Matrix& factor) {
  const Index item = bytes_of(factor.dtype);
  const Order order = order_of(factor);
  if (order == Order::strided) return {int(item), false};
  const Lines lines = lines_of(factor, order);
  Index bytes = std::gcd(std::min(factor.alignment, kWidestAccess), lines.stride * item);
  for (const Index stride : factor.batch_strides) bytes = std::gcd(bytes, stride * item);
  if (bytes == kWidestAccess) return {kWidestAccess, lines.length * item % bytes != 0};
  return {int(std::gcd(bytes, lines.length * item)), false};
}

Matrix realigned(const Matrix& factor, const Dims& batch, Order order, Program& program) {
  const Index item = bytes_of(factor.dtype);
  const Lines lines = lines_of(factor, order);
  // Long lines start on a cache line, and short ones on a sector.
  const Index pitch = round_up(lines.length, (lines.length * item >= 1024 ? 128 : 32) / item);

  Matrix copy = factor;
  copy.alignment = kWidestAccess;
  copy.row_stride = order == Order::along_outer ? 1 : pitch;
  copy.column_stride = order == Order::along_outer ? pitch : 1;
  Index elements = lines.count * pitch;
  for (std::size_t axis = batch.size(); axis-- > 0;) {
    if (factor.batch_strides[axis] == 0) continue;
    copy.batch_strides[axis] = elements;
    elements *= batch[axis];
  }
  copy.buffer = program.scratch(elements * item);
  program.steps.emplace_back(Call{
      Copy{}, {{factor.buffer, layout_of(factor, batch)}, {copy.buffer, layout_of(copy, batch)}}});
  return copy;
}

double realigning_ns(const Matrix& factor, const Dims& batch, const DeviceInfo& device) {
  // Its reads are narrow, so the copy stays below the speed of memory.
  constexpr double kShareOfCopy = 0.7;
  const auto bytes = double(layout_of(factor, batch).size()) * double(bytes_of(factor.dtype));
  return streaming_ns(device, 2 * bytes / kShareOfCopy);
}

std::optional<Mapping> mapping_of(const Matrix& matrix, const Dims& batch,
                                  const Dims& depth_strides, int box_lines) {
  constexpr int kBoxBytes = 128;
  constexpr Index kLongestAxis = INT32_MAX - 1024;  // coordinates are i32, and pass the end
  constexpr Index kStrideLimit = Index{1} << 40;
  // Drivers up to CUDA 13.1 are suspected of encoding smaller tensors wrongly.
  constexpr Index kSmallestBytes = Index{128} << 10;
  if (access_of(matrix).bytes < kWidestAccess) return std::nullopt;

  Dims planes = matrix.batch_strides;
  Index plane_stride = 0;
  for (std::size_t axis = 0; axis < batch.size(); ++axis) {
    if (!depth_strides.empty()) planes[axis] -= depth_strides[axis] * matrix.column_stride;
    if (batch[axis] == 1) planes[axis] = 0;
    if (planes[axis] < 0) return std::nullopt;
    plane_stride = std::gcd(plane_stride, planes[axis]);
  }
  Index last_plane = 0;
  for (std::size_t axis = 0; plane_stride != 0 && axis < batch.size(); ++axis) {
    planes[axis] /= plane_stride;
    last_plane += planes[axis] * (batch[axis] - 1);
  }

  // An axis of size 1 still needs a valid stride.
  const Index item = bytes_of(matrix.dtype);
  const Lines lines = lines_of(matrix, order_of(matrix));
  const Index line_bytes =
      lines.count == 1 ? round_up(lines.length * item, kWidestAccess) : lines.stride * item;
  const Index matrix_bytes = (lines.count - 1) * line_bytes + lines.length * item;
  const Index plane_bytes = last_plane == 0 ? lines.count * line_bytes : plane_stride * item;
  if (line_bytes <= 0 || std::max(line_bytes, plane_bytes) >= kStrideLimit ||
      std::max({lines.length, lines.count, last_plane}) > kLongestAxis ||
      last_plane * plane_bytes + matrix_bytes < kSmallestBytes) {
    return std::nullopt;
  }
  return Mapping{{matrix.buffer,
                  {.element_bytes = int(item),
                   .rank = 3,
                   .extents = {lines.length, lines.count, last_plane + 1},
                   .byte_strides = {item, line_bytes, plane_bytes},
                   .box = {kBoxBytes / int(item), box_lines, 1},
                   .swizzle_bytes = kBoxBytes}},
                 planes};
}

}  // namespace accy::matmul
