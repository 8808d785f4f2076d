// cp.async and mbarriers.
#include <algorithm>

#include "tests/gpusim/instructions/lanes.hpp"
#include "tests/gpusim/machine/access.hpp"

namespace gpusim {
namespace {

using I = const Instruction&;
using Range = SharedChecker::Range;

// Sources: the shared address, the global address, and how many bytes to read.
void start_copy(Warp& warp, I i, u32 mask) {
  Access to(warp, mask, Space::shared, i.in[0], 0, i.bytes, Use::write);
  to.count();
  const u32* sizes = warp.lanes<u32>(i.in[2]);
  for (u32 left = mask; left != 0;) {
    const u32 size = sizes[*Lanes(left)];
    if (size > i.bytes) {
      warp.fail(*Lanes(left), CUDA_ERROR_ILLEGAL_INSTRUCTION, "the source is larger than the copy");
    }
    u32 lanes = 0;
    for (const u32 lane : Lanes(left)) lanes |= u32{sizes[lane] == size} << lane;
    left &= ~lanes;
    Access from(warp, size > 0 ? lanes : 0, Space::global, i.in[1], 0, size, Use::read, i.bytes);
    from.note_read({});
    for (const u32 lane : Lanes(lanes)) {
      const Range range{static_cast<u32>(to.address[lane]), i.bytes};
      if (warp.grid->launch.checks) {
        warp.block->shared_checker.begin_copy(warp, {0, 1U << lane, warp.pc, warp.index}, range);
      }
      auto& copies = warp.pending().copies[lane];
      copies.items.push_back(
          {size > 0 ? from.host[lane] : nullptr, size, range, warp.pc, copies.committed + 1});
    }
  }
}

void commit_copies(Warp& warp, I, u32 mask) {
  for (const u32 lane : Lanes(mask)) ++warp.pending().copies[lane].committed;
}

void wait_for_copies(Warp& warp, I i, u32 mask) {
  for (const u32 lane : Lanes(mask)) {
    const Stamp stamp = Ordering::stamp(warp, 1U << lane, false);
    warp.pending().copies[lane].wait(
        i.mode, [&](const PendingCopy& copy) { finish_copy(*warp.block, copy, stamp); });
  }
}

u32 shared_address(const Warp& warp, I i, Reg reg, u32 lane) {
  return warp.get(reg, lane) - (i.space == Space::generic ? kSharedWindow : 0);
}

void advance(Grid& grid, MemoryBarrier& barrier) {
  ++grid.progress;
  if (barrier.arrivals_left != 0 || barrier.bytes_left != 0) return;
  ++barrier.phase;
  barrier.arrivals_left = barrier.expected;
  barrier.completed = barrier.arriving;
}

enum BarrierOperation : u32 {
  kInit,
  kInvalidate,
  kArrive,
  kExpect,
  kTestPhase,
  kTestParity,
  kTrack
};

// cp.async.mbarrier.arrive: the lane's copies so far arrive on the barrier when they are done.
void track_copies(Warp& warp, u32 lane, MemoryBarrier& barrier, u32 address, bool counted) {
  barrier.arrivals_left += counted ? 0 : 1;
  barrier.transfers.emplace_back(
      [&warp, lane, address, upto = warp.pending().copies[lane].items](MemoryBarrier& self) {
        auto& waiting = warp.pending().copies[lane].items;
        const Stamp stamp = completion(*warp.grid, self, address, 0);
        const size_t before = waiting.size();
        for (const PendingCopy& copy : upto) {
          if (waiting.empty() || waiting[0].range.address != copy.range.address) continue;
          finish_copy(*warp.block, waiting[0], stamp);
          waiting.erase(waiting.begin());
        }
        // Copies that the lane has waited for since are its own writes by now.
        if (!upto.empty() && waiting.size() == before) {
          warp.block->ordering.release(warp, self.arriving);
        }
        --self.arrivals_left;
      });
}

bool test_barrier(Warp& warp, MemoryBarrier& barrier, u32 address, u64 token, bool parity) {
  const auto passed = [&] { return parity ? (barrier.phase & 1) != token : barrier.phase > token; };
  while (!passed() && !barrier.transfers.empty()) {
    barrier.transfers.front()(barrier);
    barrier.transfers.pop_front();
    advance(*warp.grid, barrier);
  }
  if (passed()) {
    warp.block->ordering.acquire(warp, barrier.completed);
  } else {
    warp.poll(address);
  }
  return passed();
}

// Sources: the address, a count or phase, and expected bytes.
void memory_barrier(Warp& warp, I i, u32 mask) {
  for (const u32 lane : Lanes(mask)) {
    const u32 address = shared_address(warp, i, i.in[0], lane);
    const u64 value = warp.get(i.in[1], lane);
    if (i.mode == kInit) {
      require_aligned(warp, lane, address, 8);
      shared_range(warp, lane, address, 8);
      MemoryBarrier& barrier = warp.block->memory_barriers[address] = {};
      barrier.arrivals_left = barrier.expected = value;
      barrier.created = Ordering::stamp(warp, 1U << lane, false);
      continue;
    }
    MemoryBarrier& barrier = barrier_at(warp, lane, address);
    if (warp.grid->launch.checks &&
        !warp.block->ordering.ordered(barrier.created, warp, 1U << lane)) {
      warp.fail(lane, CUDA_ERROR_LAUNCH_FAILED,
                "shared-memory race: with " +
                    describe(barrier.created, warp.grid->kernel, "mbarrier.init"));
    }
    if (i.mode == kInvalidate) {
      warp.block->memory_barriers.erase(address);
    } else if (i.mode == kTrack) {
      track_copies(warp, lane, barrier, address, value != 0);
    } else if (i.mode == kTestPhase || i.mode == kTestParity) {
      const bool passed = test_barrier(warp, barrier, address, value, i.mode == kTestParity);
      warp.set(i.out[0], lane, predicate(passed));
    } else {
      if (!i.out.empty()) warp.set(i.out[0], lane, barrier.phase);
      if (value > 0) warp.block->ordering.release(warp, barrier.arriving);
      barrier.bytes_left += static_cast<s64>(warp.get(i.in[2], lane));
      barrier.arrivals_left -= static_cast<s64>(value);
      if (barrier.arrivals_left < 0) {
        warp.fail(lane, CUDA_ERROR_LAUNCH_FAILED, "more arrivals than the mbarrier expects");
      }
      advance(*warp.grid, barrier);
    }
  }
}

Execute decode_memory_barrier(Decoder& d) {
  Instruction& i = d.instruction();
  i.space = d.take_space();
  d.take_order();
  d.require({"b64"});
  if (d.opcode() == "cp") {
    d.require({"arrive"});
    i.mode = kTrack;
    d.read_pointer(0);
    d.read_constant(d.take("noinc"), Type::u32);
    return memory_barrier;
  }
  const int kind = d.require({"init", "inval", "arrive", "expect_tx", "test_wait", "try_wait"});
  i.mode = kind >= 4 ? (d.take("parity") ? kTestParity : kTestPhase)
                     : static_cast<BarrierOperation>(kind);
  const bool has_result = i.mode == kArrive || kind >= 4;
  if (has_result) d.write(0, i.mode == kArrive ? Type::b64 : Type::pred);
  const size_t address = has_result ? 1 : 0;
  d.read_pointer(address);
  const bool expects_bytes = i.mode == kExpect || d.take("expect_tx");
  if (expects_bytes || d.operand_count() == address + 1) {
    d.read_constant(i.mode == kArrive, Type::u32);
  } else {
    d.read(address + 1, i.mode == kTestPhase ? Type::b64 : Type::u32);
  }
  if (expects_bytes) {
    d.read(address + 1, Type::u32);
  } else {
    d.read_constant(0, Type::u32);
  }
  return memory_barrier;
}

}  // namespace

Execute decode_async(Decoder& d) {
  Instruction& i = d.instruction();
  i.unit = Unit::memory;
  if (d.opcode() == "mbarrier") return decode_memory_barrier(d);
  if (d.opcode() != "cp" || !d.take("async")) return nullptr;
  if (d.take("mbarrier")) return decode_memory_barrier(d);
  if (d.take("bulk")) return decode_bulk(d);
  if (d.take("commit_group")) return commit_copies;
  if (d.take("wait_group")) {
    i.mode = d.immediate(0);
    return wait_for_copies;
  }
  if (d.take("wait_all")) {
    return [](Warp& warp, I wait, u32 mask) {
      commit_copies(warp, wait, mask);
      wait_for_copies(warp, wait, mask);
    };
  }
  d.require({"ca", "cg"});
  if (d.take_space() != Space::shared || d.take_space() != Space::global) d.unsupported();
  const size_t operands = d.operand_count() - (d.take("L2::cache_hint") ? 1 : 0);
  d.take_prefixed("L2");
  i.bytes = d.immediate(2);
  d.read_pointer(0);
  d.read_pointer(1);
  if (operands == 4 && d.is_predicate(3)) {
    d.read(3, Type::pred);
    d.filter_input(2,
                   i.bytes == 16  ? lanewise<[](u32 ignore) { return 16 & ~ignore; }>
                   : i.bytes == 8 ? lanewise<[](u32 ignore) { return 8 & ~ignore; }>
                                  : lanewise<[](u32 ignore) { return 4 & ~ignore; }>,
                   false);
  } else {
    d.read(operands - 1, Type::u32);
  }
  return start_copy;
}

}  // namespace gpusim
