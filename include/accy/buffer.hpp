// Memory on any device, so that an application needs no CUDA header or library.
#pragma once

#include <memory>
#include <utility>

#include "accy/export.hpp"
#include "accy/tensor.hpp"

namespace accy {

class Buffer;

// Uninitialised row-major memory.
ACCY_API Buffer empty(DType dtype, const Dims& shape, Device device = cpu());

// Copies between tensors of one type and shape, with any strides, on any two devices. Host memory
// may be read or reused as soon as it returns. Within one GPU the copy is asynchronous on `stream`.
// A copy from a GPU to another device throws what `synchronize` would.
ACCY_API void copy(const Tensor& from, const Tensor& to, void* stream = nullptr);

// Waits for the work queued on `stream`, and throws if that work failed or met a bad index.
ACCY_API void synchronize(Device device, void* stream = nullptr);

// Owns the memory of one tensor.
class Buffer {
 public:
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer other) noexcept {
    swap(other);
    return *this;
  }

  void* data() const { return tensor_.data(); }
  DType dtype() const { return tensor_.dtype(); }
  const Dims& shape() const { return tensor_.shape(); }
  Device device() const { return tensor_.device(); }

  // A view of a temporary would dangle.
  const Tensor& tensor() const& { return tensor_; }
  const Tensor& tensor() const&& = delete;
  operator Tensor() const& { return tensor_; }
  operator Tensor() const&& = delete;

 private:
  friend Buffer empty(DType dtype, const Dims& shape, Device device);
  Buffer(std::shared_ptr<void> memory, Tensor tensor)
      : memory_(std::move(memory)), tensor_(std::move(tensor)) {}
  void swap(Buffer& other) noexcept {
    std::swap(memory_, other.memory_);
    std::swap(tensor_, other.tensor_);
  }

  std::shared_ptr<void> memory_;
  Tensor tensor_ = view(nullptr, DType::u8, {0});
};

}  // namespace accy
