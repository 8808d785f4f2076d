#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <type_traits>

#include "accy/device.hpp"
#include "accy/dims.hpp"
#include "accy/dtype.hpp"
#include "accy/export.hpp"

namespace accy {

// A view of memory that somebody else owns. Strides count elements, and may be zero or negative.
class ACCY_API Tensor {
 public:
  // Prefer view(). Null `strides` mean row-major. Throws if the layout is not addressable.
  Tensor(const void* data, bool writable, DType dtype, const Dims& shape, const Dims* strides,
         Device device);

  // The address of element (0, ..., 0).
  void* data() const { return data_; }
  // False for a view of const data, which cannot be an output.
  bool writable() const { return writable_; }
  DType dtype() const { return dtype_; }
  const Dims& shape() const { return shape_; }
  const Dims& strides() const { return strides_; }
  Device device() const { return device_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  // The number of elements.
  std::int64_t size() const;

  // Indices start, start + step, ... up to but excluding stop, along one axis. They must lie within
  // the axis; with a negative step, a stop of -1 runs through index 0. Negative axes count from the
  // end.
  Tensor slice(int axis, std::int64_t start, std::int64_t stop, std::int64_t step = 1) const;
  // All axes reversed; two axes swapped; axes in the given order.
  Tensor transpose() const;
  Tensor transpose(int axis_a, int axis_b) const;
  Tensor transpose(const Dims& order) const;
  // The same elements in row-major order under another shape, in which one size may be -1.
  // Throws if that would need a copy.
  Tensor reshape(const Dims& shape) const;

 private:
  void* data_;
  Device device_;
  DType dtype_;
  bool writable_;
  Dims shape_;
  Dims strides_;
};

template <Element T>
Tensor view(T* data, const Dims& shape, Device device = cpu()) {
  return {data, !std::is_const_v<T>, dtype_of<T>, shape, nullptr, device};
}

template <Element T>
Tensor view(T* data, const Dims& shape, const Dims& strides, Device device = cpu()) {
  return {data, !std::is_const_v<T>, dtype_of<T>, shape, &strides, device};
}

namespace detail {

template <class P>
concept UntypedPointer = std::convertible_to<P, const void*>;

// The fields of DLPack's DLTensor, which this header need not include.
template <class T>
concept DlTensor = requires(const T& t) {
  t.byte_offset;
  t.dtype.lanes;
  t.device.device_type;
};

ACCY_API Tensor view_dlpack(const void* dl_tensor);

}  // namespace detail

// The type is deduced so that the `{}` of a scalar's shape is never taken for one.
template <detail::UntypedPointer P, std::same_as<DType> Type>
Tensor view(P data, Type dtype, const Dims& shape, Device device = cpu()) {
  return {data, std::convertible_to<P, void*>, dtype, shape, nullptr, device};
}

template <detail::UntypedPointer P, std::same_as<DType> Type>
Tensor view(P data, Type dtype, const Dims& shape, const Dims& strides, Device device = cpu()) {
  return {data, std::convertible_to<P, void*>, dtype, shape, &strides, device};
}

// Views a DLTensor.
template <detail::DlTensor T>
Tensor view(const T& tensor) {
  return detail::view_dlpack(&tensor);
}

// The tensors of one call, inputs first: a braced list, or anything that converts to a span.
// Only for use as a parameter, since it does not own them.
class Tensors : public std::span<const Tensor> {
 public:
  Tensors(std::initializer_list<Tensor> list) : span(list.begin(), list.size()) {}
  template <class Range>
    requires std::convertible_to<const Range&, std::span<const Tensor>>
  Tensors(const Range& range) : span(range) {}
};

}  // namespace accy
