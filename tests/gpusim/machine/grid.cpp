// Schedules a launch. Few blocks are resident, they start in a shuffled order, and their warps run
// for random stretches, all decided by the seed.
#include <algorithm>
#include <cfenv>
#include <cstring>
#include <numeric>

#include "tests/gpusim/machine/machine.hpp"

namespace gpusim {
namespace {

// A grid is deadlocked when each resident block has spun this often since anything changed.
constexpr u64 kSpinLimit = 20000;
constexpr u32 kMaxStretch = 2048;
constexpr u32 kLatestTime = 0xf0000000;

// The caller's rounding and flush-to-zero modes must neither reach kernels nor be lost.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
};

// Visits every block number once, by a random start and a stride coprime to the count.
class BlockOrder {
 public:
  explicit BlockOrder(Grid& grid) : count_(volume(grid.launch.grid)), left_(count_) {
    if (grid.launch.schedule.ascending) return;
    next_ = grid.random() % count_;
    do {
      stride_ = 1 + grid.random() % count_;
    } while (std::gcd(stride_, count_) != 1);
  }
  bool done() const { return left_ == 0; }
  u64 take() {
    --left_;
    return std::exchange(next_, (next_ + stride_) % count_);
  }

 private:
  u64 count_;
  u64 left_;
  u64 next_ = 0;
  u64 stride_ = 1;
};

size_t shared_end(const Launch& launch) {
  const u32 dynamic = launch.dynamic_shared_bytes;
  return dynamic > 0 ? launch.kernel->dynamic_shared_start + dynamic
                     : kSharedStart + launch.kernel->static_shared_bytes;
}

void run_round(Block& block) {
  Grid& grid = block.grid;
  const u32 count = block.warps.size();
  const u64 dice = grid.random();
  const u32 step = (dice & 1) != 0 ? 1 : count - 1;
  bool ran = false;
  for (u32 i = 0, at = (dice >> 1) % count; i < count; ++i, at = (at + step) % count) {
    Warp& warp = block.warps[at];
    if (warp.live == 0 || warp.barrier != nullptr) continue;
    warp.run(static_cast<s32>(1 + grid.random() % kMaxStretch));
    ran = true;
  }
  if (!ran) {
    const Warp& warp = block.warps[*Lanes(block.live_warps)];
    warp.fail(*Lanes(warp.live), CUDA_ERROR_LAUNCH_TIMEOUT,
              "deadlock: every warp of the block waits at a barrier that cannot complete");
  }
  if (grid.now > kLatestTime) {
    if (!grid.launch.checks) grid.now = 0;
    if (grid.now != 0)
      throw Fault{CUDA_ERROR_LAUNCH_TIMEOUT, "too long to check: set GPUSIM_CHECKS=0"};
  }
  if (std::exchange(block.progress_seen, grid.progress) != grid.progress) block.spins = 0;
}

void check_for_deadlock(const std::vector<std::unique_ptr<Block>>& resident) {
  for (const auto& block : resident) {
    if (block->spins < kSpinLimit || block->progress_seen != block->grid.progress) return;
  }
  Warp& warp = *std::ranges::max_element(resident[0]->warps, {},
                                         [](const Warp& w) { return w.live != 0 ? w.spins : 0; });
  warp.pc = warp.spin_pc;
  warp.fail(*Lanes(warp.live), CUDA_ERROR_LAUNCH_TIMEOUT,
            format("deadlock: all %zu resident blocks spin, and no other starts until one ends",
                   resident.size()));
}

LaunchResult summarize(const Grid& grid, u64 rounds) {
  LaunchResult result{grid.counters, std::vector<bool>(grid.kernel.forms.size()), grid.issued,
                      rounds};
  GpusimCounters& c = result.counters;
  u64* const by_unit[] = {nullptr,
                          &c.integer_instructions,
                          &c.float_instructions,
                          &c.double_instructions,
                          &c.tensor_instructions,
                          &c.memory_instructions,
                          &c.warp_instructions,
                          &c.control_instructions};
  for (size_t pc = 0; pc < grid.issued.size(); ++pc) {
    const Instruction& instruction = grid.kernel.code[pc];
    if (instruction.unit == Unit::none || grid.issued[pc] == 0) continue;
    *by_unit[static_cast<size_t>(instruction.unit)] += grid.issued[pc];
    result.forms_run[instruction.form] = true;
  }
  c.blocks = volume(grid.launch.grid);
  return result;
}

}  // namespace

u64 Grid::random() {
  random_state = random_state * 6364136223846793005 + 1442695040888963407;
  return random_state >> 24;
}

Block::Block(Grid& owner)
    : grid(owner),
      warps(round_up(volume(grid.launch.block), kLanes) / kLanes),
      shared(shared_end(grid.launch)),
      ordering(warps.size()),
      shared_checker(shared.size(), grid.kernel.shared_granule, ordering),
      group_hints(shared.size()) {
  const Kernel& kernel = grid.kernel;
  const size_t bytes = warps.size() * kernel.register_bytes;
  registers.reset(static_cast<u8*>(std::aligned_alloc(kRegBytes, bytes)));
  if (!registers) throw std::bad_alloc();
  std::memset(registers.get(), kPoison, bytes);

  local.resize(warps.size() * kLanes * kernel.local_bytes);
  for (u32 i = 0; i < warps.size(); ++i) {
    Warp& warp = warps[i];
    warp.registers = &registers[size_t{i} * kernel.register_bytes];
    warp.code = kernel.code.data();
    warp.grid = &grid;
    warp.block = this;
    warp.index = i;
    for (const auto& [reg, value] : kernel.constants) {
      for (u32 lane = 0; lane < kLanes; ++lane) warp.set(reg, lane, value);
    }
  }
}

void Block::start(u64 block_number) {
  const Dim3& size = grid.launch.grid;
  number = block_number;
  index = {static_cast<u32>(number % size[0]), static_cast<u32>(number / size[0] % size[1]),
           static_cast<u32>(number / size[0] / size[1])};
  live_warps = kAllLanes >> (kLanes - warps.size());
  for (Barrier& barrier : barriers) {
    if (barrier.arrived != 0) barrier = {};
  }
  memory_barriers.clear();
  ordering.start(grid.tick());
  spins = 0;
  std::ranges::fill(shared, kPoison);
  std::ranges::fill(local, kPoison);
  for (Warp& warp : warps) {
    const u64 threads = volume(grid.launch.block) - warp.index * kLanes;
    warp.live = warp.active = threads >= kLanes ? kAllLanes : (1U << threads) - 1;
    warp.pc = 0;
    warp.spins = 0;
    warp.started_work.reset();
    warp.register_checker.reset();
    warp.poll_signature = 0;
    for (const auto& [reg, value] : grid.kernel.specials) {
      for (u32 lane = 0; lane < kLanes; ++lane) warp.lanes<u32>(reg)[lane] = value(warp, lane);
    }
  }
}

void Block::arrive(Warp& warp, u32 barrier_number, u32 expected_warps,
                   const Instruction* waits_at) {
  Barrier& barrier = barriers[barrier_number];
  if (barrier.arrived != 0 && barrier.expected != expected_warps &&
      std::max(barrier.expected, expected_warps) != warps.size()) {
    warp.fail(*Lanes(warp.live), CUDA_ERROR_ILLEGAL_INSTRUCTION,
              "divergent barrier: warps disagree on its number of threads");
  }
  barrier.expected = expected_warps;
  barrier.arrived |= 1U << warp.index;
  ordering.release(warp, barrier.clock);
  if (waits_at != nullptr) {
    barrier.waiting |= 1U << warp.index;
    warp.barrier = waits_at;
    warp.yield();
  }
  release_if_complete(barrier);
}

// The next block gets this one's shared memory at once.
void Block::finish() {
  const auto busy = [&](Warp& warp, u32 lane, const char* what) {
    warp.fail(lane, CUDA_ERROR_LAUNCH_FAILED,
              format("the block ends before the wait for %s", what));
  };
  for (Warp& warp : warps) {
    for (u32 lane = 0; lane < kLanes && warp.started_work; ++lane) {
      if (!warp.started_work->bulk_stores[lane].items.empty()) busy(warp, lane, "a bulk store");
    }
  }
  for (const auto& [address, barrier] : memory_barriers) {
    if (barrier.bytes_left > 0 && !barrier.transfers.empty()) busy(warps[0], 0, "a bulk load");
  }
  // Copies that were never waited for must not look unfinished to the next block.
  for (Warp& warp : warps) {
    for (u32 lane = 0; lane < kLanes && warp.started_work; ++lane) {
      for (const PendingCopy& copy : warp.started_work->copies[lane].items) {
        shared_checker.end_copy({}, copy.range);
      }
    }
  }
}

void Block::release_if_complete(Barrier& barrier) {
  const bool complete = barrier.expected == 0
                            ? (live_warps & ~barrier.arrived) == 0
                            : static_cast<u32>(std::popcount(barrier.arrived)) >= barrier.expected;
  if (barrier.arrived == 0 || !complete) return;
  grid.counters.barriers += &barrier < &barriers[kNamedBarriers];
  if (barrier.waiting == live_warps) ordering.sync_block(grid.tick());
  for (const u32 i : Lanes(barrier.waiting)) {
    Warp& warp = warps[i];
    const Instruction& instruction = *std::exchange(warp.barrier, nullptr);
    ordering.acquire(warp, barrier.clock);
    if (instruction.out.empty()) continue;
    const u64 result = instruction.lane_function(instruction, barrier.votes, barrier.voters, 0, 0);
    for (const u32 lane : Lanes(warp.live)) warp.set(instruction.out[0], lane, result);
  }
  barrier = {};
}

LaunchResult run_launch(const Launch& launch, Memory& memory) {
  const DefaultFloatMode float_mode;
  Grid grid{launch, *launch.kernel, memory, launch.schedule.seed * 0x9e3779b97f4a7c15};
  BlockOrder order(grid);
  const u64 residents =
      launch.schedule.resident_blocks > 0 ? launch.schedule.resident_blocks : 2 + grid.random() % 3;
  std::vector<std::unique_ptr<Block>> resident;
  while (resident.size() < residents && !order.done()) {
    resident.push_back(std::make_unique<Block>(grid));
    resident.back()->start(order.take());
  }
  u64 rounds = 0;
  while (!resident.empty()) {
    if (++rounds > launch.max_rounds) throw Fault{CUDA_ERROR_LAUNCH_TIMEOUT, "endless loop"};
    const auto at = resident.begin() + static_cast<s64>(grid.random() % resident.size());
    Block& block = **at;
    run_round(block);
    if (block.live_warps != 0) {
      if (block.spins >= kSpinLimit) check_for_deadlock(resident);
      continue;
    }
    block.finish();
    if (order.done()) {
      resident.erase(at);
    } else {
      block.start(order.take());
    }
  }

  return summarize(grid, rounds);
}

}  // namespace gpusim
