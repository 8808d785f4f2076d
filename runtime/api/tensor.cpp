#include "accy/tensor.hpp"

#include <dlpack/dlpack.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "runtime/family/layout.hpp"

namespace accy {
namespace {

// Adds |stride| * steps to `total`; false if that passes `limit`.
bool advance_within(Index& total, Index stride, Index steps, Index limit) {
  Index distance = 0;
  if (stride < -limit || stride > limit) return false;
  if (__builtin_mul_overflow(stride < 0 ? -stride : stride, steps, &distance)) return false;
  return distance <= limit && (total += distance) <= limit;
}

DType dtype_from(DLDataType type) {
  const auto dtype = detail::find_type([&](const detail::TypeInfo& row) {
    return row.dlpack_code != detail::DlpackCode::none &&
           type.code == static_cast<int>(row.dlpack_code) && type.bits == 8 * row.block_bytes;
  });
  if (dtype && type.lanes == 1) return *dtype;
  fail(ErrorCode::unsupported, "accy view: no element type has DLPack's code {}, {} bits, {} lanes",
       type.code, type.bits, type.lanes);
}

Device device_from(DLDevice device) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return cpu();
  if (device.device_type == kDLCUDA || device.device_type == kDLCUDAManaged) {
    return cuda(device.device_id);
  }
  fail(ErrorCode::unsupported, "accy view: DLPack's device type {} is neither the CPU nor CUDA",
       static_cast<int>(device.device_type));
}

void expect_whole_blocks(const Layout& layout) {
  const int block = type_info(layout.dtype).block_elements;
  const std::optional<int> along = layout.block_axis();
  if (!along) {
    refuse("accy view: {} has no axis of stride 1 that is whole blocks of {} weights", layout,
           block);
  }
  for (int axis = 0; axis < layout.rank() && layout.size() != 0; ++axis) {
    if (axis == *along || layout.shape[axis] == 1 || layout.strides[axis] % block == 0) continue;
    refuse("accy view: axis {} of {} does not step by whole blocks of {} weights", axis, layout,
           block);
  }
}

int axis_of(const Tensor& tensor, Index axis) {
  return normalize_axis(axis, Layout::of(tensor), "the tensor");
}

Tensor with_layout(const Tensor& tensor, const Dims& shape, const Dims& strides, Index offset = 0) {
  // Plans are prepared on null pointers, which stay null.
  auto* data = static_cast<std::byte*>(tensor.data());
  if (data != nullptr) data += bytes_of(tensor.dtype(), offset);
  return {data, tensor.writable(), tensor.dtype(), shape, &strides, tensor.device()};
}

// `shape` with its -1, if any, replaced so that it has `size` elements.
Dims resolve_shape(const Tensor& tensor, Dims shape) {
  Index* unknown = std::ranges::find(shape, -1);
  const Dims asked = shape;
  if (unknown != shape.end()) {
    *unknown = 1;
    const Index known = view(nullptr, DType::u8, shape).size();
    if (known == 0) refuse("accy reshape: the -1 in {} could be any size", asked);
    *unknown = tensor.size() / known;
  }
  if (view(nullptr, DType::u8, shape).size() != tensor.size()) {
    refuse("accy reshape: {} does not have the elements of shape {}", Layout::of(tensor), asked);
  }
  return shape;
}

}  // namespace

Tensor::Tensor(const void* data, bool writable, DType dtype, const Dims& shape, const Dims* strides,
               Device device)
    : data_(const_cast<void*>(data)),
      device_(device),
      dtype_(dtype),
      writable_(writable),
      shape_(shape),
      strides_(strides != nullptr ? *strides : shape) {
  if (const auto code = static_cast<unsigned>(dtype); !detail::is_type_code(code)) {
    refuse("accy view: {} is no element type", code);
  }
  if (shape.size() > kMaxRank) {
    refuse("accy view: rank {} is past the limit of {}", shape.size(), kMaxRank);
  }
  if (strides_.size() != shape.size()) {
    refuse("accy view: shape {} needs {} strides, not {}", shape, shape.size(), strides_);
  }
  const Index limit = kMaxBytes >> std::bit_width(size_of(dtype) - 1);
  Index count = 1;
  Index span = 0;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (shape[axis] < 0) refuse("accy view: shape {} has a negative size", shape);
    if (strides == nullptr) strides_[axis] = count;
    const Index size = std::max<Index>(shape[axis], 1);
    if (__builtin_mul_overflow(count, size, &count) || count > limit ||
        !advance_within(span, strides_[axis], size - 1, limit)) {
      refuse("accy view: {}{}{} is past the limit of 2^57 bytes", dtype, shape,
             strides != nullptr ? formatted("@{}", *strides) : "");
    }
  }
  if (is_quantized(dtype)) expect_whole_blocks(Layout::of(*this));
}

std::int64_t Tensor::size() const {
  return std::accumulate(shape_.begin(), shape_.end(), Index{1}, std::multiplies());
}

Tensor Tensor::slice(int axis, std::int64_t start, std::int64_t stop, std::int64_t step) const {
  axis = axis_of(*this, axis);
  const Index length = shape_[axis];
  const bool inside = step > 0 ? 0 <= start && start <= stop && stop <= length
                               : -1 <= stop && stop <= start && start < length;
  if (step == 0 || !inside) {
    refuse("accy slice: {} to {} in steps of {} is not within axis {} of {}", start, stop, step,
           axis, Layout::of(*this));
  }
  Dims shape = shape_;
  Dims strides = strides_;
  shape[axis] = start == stop ? 0 : 1 + (stop - start + (step > 0 ? -1 : 1)) / step;
  if (const int block = type_info(dtype_).block_elements;
      block > 1 && axis == Layout::of(*this).block_axis() &&
      (step != 1 || start % block != 0 || stop % block != 0)) {
    refuse("accy slice: {} to {} in steps of {} cuts through the blocks of {} weights of {}", start,
           stop, step, block, Layout::of(*this));
  }
  if (shape[axis] > 1) strides[axis] *= step;
  return with_layout(*this, shape, strides, shape[axis] == 0 ? 0 : start * strides_[axis]);
}

Tensor Tensor::transpose() const {
  Dims order;
  for (int axis = rank() - 1; axis >= 0; --axis) order.push_back(axis);
  return transpose(order);
}

Tensor Tensor::transpose(int axis_a, int axis_b) const {
  Dims order = shape_;
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[axis_of(*this, axis_a)], order[axis_of(*this, axis_b)]);
  return transpose(order);
}

Tensor Tensor::transpose(const Dims& order) const {
  Dims shape;
  Dims strides;
  std::uint64_t seen = 0;
  for (const Index given : order) {
    const int axis = axis_of(*this, given);
    seen |= std::uint64_t{1} << axis;
    shape.push_back(shape_[axis]);
    strides.push_back(strides_[axis]);
  }
  if (order.size() != shape_.size() || __builtin_popcountll(seen) != rank()) {
    refuse("accy transpose: {} does not list each axis of {} once", order, Layout::of(*this));
  }
  return with_layout(*this, shape, strides);
}

Tensor Tensor::reshape(const Dims& shape) const {
  const Dims sizes = resolve_shape(*this, shape);
  Dims strides = Layout::row_major(DType::u8, sizes).strides;
  if (size() == 0) return with_layout(*this, sizes, strides);

  // From the innermost axis out, each new axis takes its elements from a run of evenly spaced ones,
  // which grows by the next old axis when that continues it.
  int old_axis = rank();
  Index run = 1;
  Index stride = 1;
  for (int axis = static_cast<int>(sizes.size()) - 1; axis >= 0; --axis) {
    while (run % sizes[axis] != 0) {
      if (shape_[--old_axis] == 1) continue;
      if (run == 1) stride = strides_[old_axis];
      if (strides_[old_axis] != stride * run) {
        refuse("accy reshape: {} cannot be viewed as {} without a copy", Layout::of(*this), sizes);
      }
      run *= shape_[old_axis];
    }
    strides[axis] = stride;
    stride *= sizes[axis];
    run /= sizes[axis];
  }
  return with_layout(*this, sizes, strides);
}

Tensor detail::view_dlpack(const void* dl_tensor) {
  const DLTensor& tensor = *static_cast<const DLTensor*>(dl_tensor);
  if (tensor.ndim < 0 || tensor.ndim > kMaxRank) {
    refuse("accy view: the DLTensor's rank is {}; the limit is {}", tensor.ndim, kMaxRank);
  }
  if (tensor.ndim > 0 && tensor.shape == nullptr) refuse("accy view: the DLTensor has no shape");
  auto* data = static_cast<std::byte*>(tensor.data);
  if (data != nullptr) data += tensor.byte_offset;
  const Dims shape = std::span(tensor.shape, tensor.ndim);
  const Dims strides = std::span(tensor.strides, tensor.strides != nullptr ? tensor.ndim : 0);
  return {data,
          true,
          dtype_from(tensor.dtype),
          shape,
          tensor.strides != nullptr ? &strides : nullptr,
          device_from(tensor.device)};
}

}  // namespace accy
