// Bulk (TMA) copies between global and shared memory, flat or through a tensor map.
#include <algorithm>

#include "tests/gpusim/instructions/lanes.hpp"
#include "tests/gpusim/machine/access.hpp"
#include "tests/gpusim/machine/tensor_map.hpp"

namespace gpusim {
namespace {

using I = const Instruction&;
using Range = SharedChecker::Range;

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

// CUTLASS has a whole warp issue each store. Like any other access that lanes share, it counts
// once.
void bulk_store(Warp& warp, I i, u32 mask) {
  Block& block = *warp.block;
  std::vector<Piece> counted;
  for (const u32 lane : Lanes(mask)) {
    std::vector<Piece> pieces = bulk_pieces(warp, i, lane);
    std::erase_if(pieces, [](const Piece& piece) { return piece.allocation == nullptr; });
    if (!std::ranges::equal(pieces, counted, {}, &Piece::address, &Piece::address)) {
      count_pieces(block.grid.counters, block.grid.counters.global_bytes_written, pieces);
      counted = pieces;
    }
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

}  // namespace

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

}  // namespace gpusim
