#include "tests/gpusim/machine/memory.hpp"

#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "tests/gpusim/machine/kernel.hpp"

namespace gpusim {

constexpr u64 kAlignment = 256;

std::string format(const char* pattern, ...) {
  char text[1024];
  va_list arguments;
  va_start(arguments, pattern);
  std::vsnprintf(text, sizeof text, pattern, arguments);
  va_end(arguments);
  return text;
}

void Allocation::commit() {
  storage.reset(static_cast<u8*>(std::aligned_alloc(kAlignment, round_up(size, kAlignment))));
  if (!storage) throw std::bad_alloc();
  data = storage.get();
  std::memset(data, kPoison, size);
  if (kind == Kind::device) written = zeroed_array<u8>(size);
  usable = size;
}

void Allocation::decommit() {
  usable = 0;
  data = nullptr;
  storage.reset();
  written.reset();
}

std::shared_ptr<Allocation> Memory::reserve(u64 size, Allocation::Kind kind, int device) {
  auto allocation = std::make_shared<Allocation>();
  allocation->size = size;
  allocation->kind = kind;
  allocation->device = device;
  if (kind == Allocation::Kind::device) {
    // No better aligned than the driver promises.
    do {
      const u64 slot = next_slot_++ % kSlots;
      allocation->base = kDeviceStart + slot * kSlotBytes + kSlotBytes / 4 + kAlignment;
    } while (allocations_.contains(allocation->base));
  } else {
    allocation->commit();
    allocation->base = reinterpret_cast<u64>(allocation->data);
  }
  return allocations_[allocation->base] = allocation;
}

std::shared_ptr<Allocation> Memory::adopt(void* data, u64 size, int device) {
  const auto base = reinterpret_cast<u64>(data);
  const auto next = allocations_.lower_bound(base);
  if (near(base) != nullptr || (next != allocations_.end() && next->first - base < size)) {
    return nullptr;
  }
  auto allocation = std::make_shared<Allocation>();
  allocation->base = base;
  allocation->size = allocation->usable = size;
  allocation->kind = Allocation::Kind::pinned;
  allocation->device = device;
  allocation->data = static_cast<u8*>(data);
  return allocations_[base] = allocation;
}

void Memory::release(const Allocation& allocation) { allocations_.erase(u64{allocation.base}); }

Allocation* Memory::near(u64 address) const {
  const bool on_device = is_device_address(address);
  const auto after = allocations_.upper_bound(on_device ? address | (kSlotBytes - 1) : address);
  if (after == allocations_.begin()) return nullptr;
  Allocation* found = std::prev(after)->second.get();
  const bool close =
      on_device ? (found->base ^ address) < kSlotBytes : address - found->base < found->size;
  return close ? found : nullptr;
}

std::shared_ptr<Allocation> Memory::starting_at(u64 address) const {
  const auto found = allocations_.find(address);
  return found == allocations_.end() ? nullptr : found->second;
}

Allocation& Memory::holding(u64 address, u64 bytes) const {
  Allocation* allocation = near(address);
  if (allocation != nullptr && allocation->holds(address, bytes)) return *allocation;
  std::string where = is_device_address(address) ? "freed memory" : "no device allocation";
  if (allocation != nullptr && allocation->usable == 0) {
    where = "a stream-ordered allocation outside its lifetime";
  } else if (allocation != nullptr) {
    where = format("offset %ld of an allocation of %lu bytes",
                   static_cast<s64>(address - allocation->base), allocation->size);
  }
  throw Fault{CUDA_ERROR_ILLEGAL_ADDRESS,
              format("out of bounds: %lu bytes at 0x%lx, %s", bytes, address, where.c_str())};
}

}  // namespace gpusim
