#include <cstring>

#include "tests/gpusim/machine/access.hpp"

namespace gpusim {
namespace {

constexpr size_t kMaxEntries = size_t{1} << 27;

// A wide load may cover padding, so one written byte is enough.
bool any_written(const Allocation& allocation, u64 address, u64 bytes) {
  if (!allocation.written) return true;
  const u8* flags = &allocation.written[address - allocation.base];
  return flags[0] != 0 || std::memchr(flags, 1, bytes) != nullptr;
}

}  // namespace

void require_written(const Warp& warp, u32 lane, const Allocation& allocation, u64 address,
                     u64 bytes) {
  if (any_written(allocation, address, bytes)) return;
  warp.fail(lane, CUDA_ERROR_LAUNCH_FAILED,
            format("read of unwritten memory: %lu bytes at offset %lu of an allocation of %lu",
                   bytes, address - allocation.base, allocation.size));
}

GlobalChecker::GlobalChecker(u32 granule) : shift_(std::countr_zero(granule)) {}

u32 GlobalChecker::History::add(const Warp& warp, bool strong) {
  if (entries.size() == kMaxEntries) {
    warp.fail(0, CUDA_ERROR_LAUNCH_TIMEOUT,
              format("too many %ss to check: set GPUSIM_CHECKS=0", kind));
  }
  entries.push_back({Ordering::stamp(warp, 0, strong), warp.block->number});
  return (entries.size() - 1) * kLanes;
}

u32* GlobalChecker::latest_of(History& history, const Allocation& allocation, bool create) const {
  const auto found = history.latest.find(&allocation);
  if (found != history.latest.end()) return found->second.get();
  if (!create) return nullptr;
  return (history.latest[&allocation] = zeroed_array<u32>((allocation.size >> shift_) + 1)).get();
}

void GlobalChecker::require_ordered(const Access& access, u32 lane, const History& history,
                                    u32 earlier, bool strong) {
  auto [stamp, block] = history.entries[earlier / kLanes];
  if (strong && stamp.strong != 0) return;
  stamp.lanes = 1U << earlier % kLanes;
  const Warp& warp = access.warp;
  const Ordering& ordering = warp.block->ordering;
  const bool own = block == warp.block->number;
  if (own ? ordering.ordered(stamp, warp, 1U << lane)
          : ordering.ordered_across(stamp, block, warp)) {
    return;
  }
  const Allocation& allocation = *access.allocation[lane];
  warp.fail(lane, CUDA_ERROR_LAUNCH_FAILED,
            format("global-memory race: at offset %lu of an allocation of %lu, with %s of block "
                   "%lu; no %s lies between them",
                   access.address[lane] - allocation.base, allocation.size,
                   describe(stamp, warp.grid->kernel, history.kind).c_str(), block,
                   own ? "barrier" : "release and acquire"));
}

void GlobalChecker::offer_old_value(Access& access, u32 lane, u32 writer) {
  const auto entry = old_values_.extract(access.address[lane]);
  if (entry.empty() || entry.mapped().writer != writer || entry.mapped().size != access.bytes)
    return;
  Warp& warp = access.warp;
  const auto& [stamp, block] = writes_.entries[writer / kLanes];
  if (block == warp.block->number || warp.block->ordering.ordered_across(stamp, block, warp) ||
      warp.grid->random() % 2 == 0) {
    return;
  }
  if (!entry.mapped().written) {
    warp.fail(lane, CUDA_ERROR_LAUNCH_FAILED,
              format("read of unwritten memory: without release and acquire, %s of block %lu need "
                     "not be visible yet",
                     describe({stamp.time, 1U << writer % kLanes, stamp.pc, stamp.agent},
                              warp.grid->kernel, "write")
                         .c_str(),
                     block));
  }
  offered_[lane] = entry.mapped();
  access.host[lane] = offered_[lane].bytes.data();
}

void GlobalChecker::read(Access& access, const Order& order) {
  const bool strong = order.strong;
  const Allocation* current = nullptr;
  const u32* writers = nullptr;
  // Strong reads poll, without bound.
  const u32 first_reader = strong ? 0 : reads_.add(access.warp, false);
  u32* readers = nullptr;
  for (const u32 lane : Lanes(access.global_lanes)) {
    if (current != access.allocation[lane]) {
      current = access.allocation[lane];
      writers = latest_of(writes_, *current, false);
      readers = latest_of(reads_, *current, !strong);
    }
    const u64 granule = (access.address[lane] - current->base) >> shift_;
    if (!strong)
      std::fill_n(readers + granule, ((access.bytes - 1) >> shift_) + 1, first_reader + lane);
    // An exchange may be the first write.
    if (access.use != Use::exchange) {
      require_written(access.warp, lane, *current, access.address[lane], access.bytes);
    }
    if (writers == nullptr) continue;
    const u32* first = writers + granule;
    if (order.read_only && *first != 0) {
      access.warp.fail(lane, CUDA_ERROR_LAUNCH_FAILED,
                       "read through the non-coherent cache of memory that this launch wrote");
    }
    u32 previous = 0;
    for (u32 at = 0; at << shift_ < access.bytes; previous = first[at++]) {
      if (first[at] != 0 && first[at] != previous) {
        require_ordered(access, lane, writes_, first[at], strong);
      }
    }
    if (strong && *first != 0 && access.use == Use::read) offer_old_value(access, lane, *first);
  }
}

void GlobalChecker::before_strong_store(const Access& access) {
  for (const u32 lane : Lanes(access.global_lanes)) {
    OldValue& old = old_values_[access.address[lane]];
    std::memcpy(old.bytes.data(), access.host[lane], access.bytes);
    old.size = access.bytes;
    old.writer = writes_.entries.size() * kLanes + lane;
    old.written = any_written(*access.allocation[lane], access.address[lane], access.bytes);
  }
}

void GlobalChecker::write(const Access& access, bool strong, u32 changed) {
  const u32 first_writer = writes_.add(access.warp, strong);
  const Allocation* current = nullptr;
  u32* writers = nullptr;
  const u32* readers = nullptr;
  for (const u32 lane : Lanes(access.global_lanes)) {
    if (current != access.allocation[lane]) {
      current = access.allocation[lane];
      writers = latest_of(writes_, *current, true);
      readers = latest_of(reads_, *current, false);
    }
    const u64 first = (access.address[lane] - current->base) >> shift_;
    const bool same_value = (changed >> lane & 1) == 0;
    for (u64 at = first; (at - first) << shift_ < access.bytes; ++at) {
      if (readers != nullptr && readers[at] != 0 && !same_value) {
        require_ordered(access, lane, reads_, readers[at], strong);
      }
      if (writers[at] != 0 && same_value) continue;
      if (writers[at] != 0) require_ordered(access, lane, writes_, writers[at], strong);
      writers[at] = first_writer + lane;
    }
  }
}

}  // namespace gpusim
