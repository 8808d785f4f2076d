// cp.async, mbarriers and bulk (TMA) copies.
#include <algorithm>

#include "tests/gpusim/instructions/lanes.hpp"
#include "tests/gpusim/machine/access.hpp"
#include "tests/gpusim/machine/tensor_map.hpp"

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

void finish_copy(Block& block, const PendingCopy& copy, Stamp stamp) {
  u8* to = &block.shared[copy.range.address];
  std::fill(std::copy_n(copy.source, copy.source_bytes, to), to + copy.range.bytes, 0);
  stamp.pc = copy.pc;
  block.shared_checker.end_copy(stamp, copy.range);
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

MemoryBarrier& barrier_at(Warp& warp, u32 lane, u32 address) {
  const auto found = warp.block->memory_barriers.find(address);
  if (found == warp.block->memory_barriers.end()) {
    warp.fail(lane, CUDA_ERROR_LAUNCH_FAILED,
              format("no mbarrier was initialised at shared offset %d", address - kSharedStart));
  }
  return found->second;
}

void advance(Grid& grid, MemoryBarrier& barrier) {
  ++grid.progress;
  if (barrier.arrivals_left != 0 || barrier.bytes_left != 0) return;
  ++barrier.phase;
  barrier.arrivals_left = barrier.expected;
  barrier.completed = barrier.arriving;
}

// The stamp of a copy that completes on the barrier at `address`, which its waiters will acquire.
Stamp completion(Grid& grid, MemoryBarrier& barrier, u32 address, u32 pc) {
  const Stamp stamp{grid.tick(), 1, pc, kWarpAgents + address / 8 % kCopyAgents};
  barrier.arriving[stamp.agent] = grid.tick();
  return stamp;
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
        for (const PendingCopy& copy : upto) {
          if (waiting.empty() || waiting[0].range.address != copy.range.address) continue;
          finish_copy(*warp.block, waiting[0], stamp);
          waiting.erase(waiting.begin());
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

// A bulk copy is a list of pieces. Those outside a tensor have no global side.
struct Piece {
  Range shared;
  Allocation* allocation;
  u64 address;
};

std::vector<Piece> tensor_pieces(Warp& warp, I i, u32 lane, u32 start) {
  const Access descriptor(warp, 1U << lane, Space::generic, i.in[1], 0, 128, Use::read, 64);
  TensorMap map;
  std::memcpy(&map, descriptor.host[lane], sizeof map);
  const size_t rank = i.in.size() - 3;
  if (map.magic != TensorMap::kMagic || map.rank != rank ||
      descriptor.address[lane] < kParamWindow) {
    warp.fail(lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
              format("not a tensor map of rank %zu in global or parameter memory", rank));
  }
  require_aligned(warp, lane, start, std::max(128, 8 * map.swizzle_bytes));
  const auto origin = [&](size_t axis) -> s64 { return warp.lanes<s32>(i.in[3 + axis])[lane]; };
  const s64 element = static_cast<s64>(map.strides[0]);
  require_aligned(warp, lane, origin(0) * element, 16);
  const u32 row_bytes = map.box[0] * element;
  u32 rows = 1;
  for (size_t axis = 1; axis < rank; ++axis) rows *= map.box[axis];
  shared_range(warp, lane, start, u64{rows} * row_bytes);

  std::vector<Piece> pieces;
  for (u32 row = 0; row < rows; ++row) {
    u64 address = map.base;
    bool inside = true;
    for (u32 axis = 1, rest = row; axis < rank; rest /= map.box[axis++]) {
      const u64 at = origin(axis) + rest % map.box[axis];
      inside &= at < map.sizes[axis];
      address += at * map.strides[axis];
    }
    for (u32 column = 0; column < row_bytes; column += 16) {
      const s64 at = origin(0) * element + column;
      const s64 left = static_cast<s64>(map.sizes[0]) * element - at;
      const u32 valid = inside && at >= 0 ? std::clamp<s64>(left, 0, 16) : 0;
      const u32 to = swizzle(start + row * row_bytes + column, map.swizzle_bytes);
      if (valid > 0) {
        pieces.push_back(
            {{to, valid}, &global_range(warp, lane, address + at, valid), address + at});
      }
      if (valid < 16) pieces.push_back({{to + valid, 16 - valid}, nullptr, 0});
    }
  }
  return pieces;
}

// Sources: the shared address, the global address or map, the barrier, then a size or coordinates.
std::vector<Piece> bulk_pieces(Warp& warp, I i, u32 lane) {
  const u32 start = warp.get(i.in[0], lane);
  if (i.mode != 0) return tensor_pieces(warp, i, lane, start);
  const u64 address = warp.get(i.in[1], lane);
  const u32 bytes = warp.get(i.in[3], lane);
  for (const u64 value : {u64{start}, address, u64{bytes}}) require_aligned(warp, lane, value, 16);
  if (bytes == 0) return {};
  shared_range(warp, lane, start, bytes);
  return {{{start, bytes}, &global_range(warp, lane, address, bytes), address}};
}

void count_pieces(GpusimCounters& counters, u64& total, const std::vector<Piece>& pieces) {
  u64 next_sector = 0;
  for (const Piece& piece : pieces) {
    if (piece.allocation == nullptr) continue;
    const u64 first = piece.address / 32;
    const u64 end = round_up(piece.address + piece.shared.bytes, 32) / 32;
    counters.global_sectors += end - first - (first + 1 == next_sector ? 1 : 0);
    total += piece.shared.bytes;
    next_sector = end;
  }
}

void bulk_load(Warp& warp, I i, u32 mask) {
  Block& block = *warp.block;
  GpusimCounters& counters = block.grid.counters;
  for (const u32 lane : Lanes(mask)) {
    std::vector<Piece> pieces = bulk_pieces(warp, i, lane);
    count_pieces(counters, counters.global_bytes_read, pieces);
    const Stamp stamp = Ordering::stamp(warp, 1U << lane, false);
    for (const auto& [range, allocation, address] : pieces) {
      if (!block.grid.launch.checks) break;
      if (allocation != nullptr) require_written(warp, lane, *allocation, address, range.bytes);
      // The zeros after a ragged end can share a granule with the piece before them.
      if (range.address % 16 != 0) continue;
      block.shared_checker.begin_copy(warp, stamp, {range.address, std::max(range.bytes, 16U)});
    }
    const u32 at = warp.get(i.in[2], lane);
    barrier_at(warp, lane, at)
        .transfers.emplace_back(
            [&block, at, pc = warp.pc, pieces = std::move(pieces)](MemoryBarrier& barrier) {
              const Stamp done = completion(block.grid, barrier, at, pc);
              for (const auto& [range, from, address] : pieces) {
                const u8* source = from ? from->data + (address - from->base) : nullptr;
                finish_copy(block, {source, from ? range.bytes : 0, range, pc, 0}, done);
                barrier.bytes_left -= range.bytes;
              }
            });
  }
}

void bulk_store(Warp& warp, I i, u32 mask) {
  Block& block = *warp.block;
  for (const u32 lane : Lanes(mask)) {
    std::vector<Piece> pieces = bulk_pieces(warp, i, lane);
    std::erase_if(pieces, [](const Piece& piece) { return piece.allocation == nullptr; });
    count_pieces(block.grid.counters, block.grid.counters.global_bytes_written, pieces);
    auto& stores = warp.pending().bulk_stores[lane];
    PendingRead& store = stores.items.emplace_back();
    store.group = stores.committed + 1;
    for (const Piece& piece : pieces) store.ranges.push_back(piece.shared);
    begin_read(warp, 1U << lane, store);
    store.finish = [&block, pieces = std::move(pieces)] {
      for (const auto& [range, to, address] : pieces) {
        std::memcpy(to->data + (address - to->base), &block.shared[range.address], range.bytes);
        to->mark_written(address, range.bytes);
      }
    };
  }
}

Execute decode_bulk(Decoder& d) {
  Instruction& i = d.instruction();
  if (d.take("commit_group")) {
    return [](Warp& warp, I, u32 mask) {
      for (const u32 lane : Lanes(mask)) ++warp.pending().bulk_stores[lane].committed;
    };
  }
  if (d.take("wait_group")) {
    d.ignore({"read"});
    i.mode = d.immediate(0);
    return [](Warp& warp, I wait, u32 mask) {
      for (const u32 lane : Lanes(mask)) {
        warp.pending().bulk_stores[lane].wait(
            wait.mode, [&](const PendingRead& store) { end_read(warp, 1U << lane, store); });
      }
    };
  }
  const bool load = d.take_space() == Space::shared;
  d.take_space();
  d.require({load ? "mbarrier::complete_tx::bytes" : "bulk_group"});
  d.ignore({"tile", "L2::cache_hint"});
  i.mode = d.take("tensor") ? 1 + d.require({"1d", "2d", "3d", "4d", "5d"}) : 0;
  const size_t global = load ? 1 : 0;
  d.read_pointer(1 - global);
  d.read_pointer(global);
  d.read_pointer(!load ? 1 : i.mode != 0 ? 2 : 3);
  d.read(i.mode != 0 ? d.operand(global).items.back() : d.operand(2), Type::s32);
  return load ? bulk_load : bulk_store;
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
