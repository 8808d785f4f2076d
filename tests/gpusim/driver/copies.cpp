// Copies and fills, with the Driver API's rules for which of them wait.
#include <cstring>

#include "tests/gpusim/driver/driver.hpp"
#include "tests/gpusim/driver/timing.hpp"

namespace gpusim {
namespace {

CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

bool is_pageable(CUdeviceptr address) {
  return !Memory::is_device_address(address) && driver().memory.near(address) == nullptr;
}

// Checked when the call is made. Whether the memory is still there is checked when the work runs.
void require_allocated(CUdeviceptr address, u64 bytes) {
  const Allocation* allocation = driver().memory.near(address);
  const u64 offset = allocation ? address - allocation->base : 0;
  if (allocation && offset < allocation->size && bytes <= allocation->size - offset) return;
  throw Fault{
      CUDA_ERROR_INVALID_VALUE,
      format("a copy or fill of %lu bytes at 0x%llx is not inside an allocation", bytes, address)};
}

struct Bytes {
  Bytes(CUdeviceptr address, u64 count) : data(reinterpret_cast<u8*>(address)) {
    if (!Memory::is_device_address(address)) return;
    const Allocation& allocation = driver().memory.holding(address, count);
    data = allocation.data + (address - allocation.base);
    written = &allocation.written[address - allocation.base];
  }
  u8* data;
  u8* written = nullptr;
};

enum Sides { kAnySide = 0, kToDevice = 1, kFromDevice = 2 };

CUresult copy(CUdeviceptr to, CUdeviceptr from, u64 bytes, int sides, CUstream handle, bool async) {
  return api([&] {
    CUstream_st& stream = stream_of(handle);
    if (bytes == 0) return;
    require(to != 0 && from != 0);
    if ((sides & kToDevice) != 0 || !is_pageable(to)) require_allocated(to, bytes);
    if ((sides & kFromDevice) != 0 || !is_pageable(from)) require_allocated(from, bytes);
    const bool captured = stream.point.capture != nullptr;
    const bool on_device = Memory::is_device_address(to) && Memory::is_device_address(from);
    // Pageable memory is the caller's again on return. A graph reads it at each replay.
    std::shared_ptr<std::vector<u8>> staged;
    if (async && !captured && is_pageable(from)) {
      const auto* source = reinterpret_cast<const u8*>(from);
      staged = std::make_shared<std::vector<u8>>(source, source + bytes);
    }
    enqueue(stream, [=] {
      const Bytes target(to, bytes);
      const Bytes source(staged ? address_of(staged->data()) : from, bytes);
      std::memmove(target.data, source.data, bytes);
      if (target.written && source.written) std::memmove(target.written, source.written, bytes);
      if (target.written && !source.written) std::memset(target.written, 1, bytes);
      return transfer_nanoseconds(2 * bytes);
    });
    if (!captured && (is_pageable(to) || (!async && !on_device))) synchronize(stream);
  });
}

template <class T>
CUresult fill(CUdeviceptr to, T value, u64 count, CUstream handle) {
  return api([&] {
    CUstream_st& stream = stream_of(handle);
    const u64 bytes = count * sizeof(T);
    if (bytes == 0) return;
    require(to % sizeof(T) == 0);
    require_allocated(to, bytes);
    enqueue(stream, [=] {
      const Bytes target(to, bytes);
      std::fill_n(reinterpret_cast<T*>(target.data), count, value);
      if (target.written) std::memset(target.written, 1, bytes);
      return transfer_nanoseconds(bytes);
    });
  });
}

}  // namespace
}  // namespace gpusim

using namespace gpusim;

extern "C" {

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return copy(to, from, bytes, kAnySide, nullptr, false);
}
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy(to, from, bytes, kAnySide, stream, true);
}
CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, size_t bytes) {
  return copy(to, address_of(from), bytes, kToDevice, nullptr, false);
}
CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return copy(to, address_of(from), bytes, kToDevice, stream, true);
}
CUresult cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t bytes) {
  return copy(address_of(to), from, bytes, kFromDevice, nullptr, false);
}
CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy(address_of(to), from, bytes, kFromDevice, stream, true);
}
CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return copy(to, from, bytes, kToDevice | kFromDevice, nullptr, false);
}
CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy(to, from, bytes, kToDevice | kFromDevice, stream, true);
}

CUresult cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t count) {
  return fill(to, value, count, nullptr);
}
CUresult cuMemsetD16_v2(CUdeviceptr to, unsigned short value, size_t count) {
  return fill(to, value, count, nullptr);
}
CUresult cuMemsetD32_v2(CUdeviceptr to, unsigned value, size_t count) {
  return fill(to, value, count, nullptr);
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  return fill(to, value, count, stream);
}
CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream) {
  return fill(to, value, count, stream);
}
CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return fill(to, value, count, stream);
}

}  // extern "C"
