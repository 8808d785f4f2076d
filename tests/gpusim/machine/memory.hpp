// Global memory. Device addresses are not host addresses, so host code that reads one crashes as it
// would beside a GPU. Allocations lie far apart and addresses are slow to be reused, so an overrun
// or a stale pointer never lands in another buffer.
#pragma once

#include <cuda.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>

#include "tests/gpusim/ptx/syntax.hpp"

namespace gpusim {

// Fills new memory. Runs of it are NaN in every float type.
inline constexpr u8 kPoison = 0xff;

// A failed check. It ends the launch and sticks to the context.
struct Fault {
  CUresult code;
  std::string message;
};

[[gnu::format(printf, 1, 2)]] std::string format(const char* pattern, ...);

struct Free {
  void operator()(void* pointer) const { std::free(pointer); }
};
template <class T>
using HostArray = std::unique_ptr<T[], Free>;

// Pages of a large array cost nothing until they are touched.
template <class T>
HostArray<T> zeroed_array(size_t count) {
  HostArray<T> array(static_cast<T*>(std::calloc(count, sizeof(T))));
  if (!array) throw std::bad_alloc();
  return array;
}

struct Allocation {
  enum class Kind : u8 { device, pinned, managed };

  // A stream-ordered allocation has its address at once, and its storage only between these two.
  void commit();
  void decommit();
  void mark_written(u64 address, u64 bytes) {
    if (written) std::memset(&written[address - base], 1, bytes);
  }
  bool holds(u64 address, u64 bytes) const {
    return address - base < usable && bytes <= usable - (address - base);
  }

  u64 base = 0;
  u64 size = 0;
  u64 usable = 0;  // `size` while committed, else 0
  Kind kind = Kind::device;
  int device = 0;
  u8* data = nullptr;
  HostArray<u8> storage;
  HostArray<u8> written;  // a flag per byte; null where the host can write unseen
};

class Memory {
 public:
  std::shared_ptr<Allocation> reserve(u64 size, Allocation::Kind kind, int device);
  // Makes the caller's own memory pinned. Null if some of it already is.
  std::shared_ptr<Allocation> adopt(void* data, u64 size, int device);
  void release(const Allocation& allocation);
  // The allocation that `address` is in or near, or null.
  Allocation* near(u64 address) const;
  std::shared_ptr<Allocation> starting_at(u64 address) const;
  // Throws a Fault that says how the range misses.
  Allocation& holding(u64 address, u64 bytes) const;

  const auto& allocations() const { return allocations_; }

  static bool is_device_address(u64 address) { return address >= kDeviceStart; }
  static constexpr u64 kMaxAllocation = u64{1} << 35;

 private:
  static constexpr u64 kDeviceStart = u64{1} << 48;
  static constexpr u64 kSlotBytes = 2 * kMaxAllocation;
  static constexpr u64 kSlots = 1 << 20;

  std::map<u64, std::shared_ptr<Allocation>> allocations_;
  u64 next_slot_ = 0;
};

}  // namespace gpusim
