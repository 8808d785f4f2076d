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

}  // namespace

u64 Grid::random() {
  random_state = random_state * 6364136223846793005 + 1442695040888963407;
  return random_state >> 24;
}

Block::Block(Grid& owner)
    : grid(owner), warps(round_up(volume(grid.launch.block), kLanes) / kLanes) {
  const Kernel& kernel = grid.kernel;
  const size_t bytes = warps.size() * kernel.register_bytes;
  registers.reset(static_cast<u8*>(std::aligned_alloc(kRegBytes, bytes)));
  if (!registers) throw std::bad_alloc();
  std::memset(registers.get(), kPoison, bytes);
  const u32 dynamic = grid.launch.dynamic_shared_bytes;
  shared.resize(dynamic > 0 ? kernel.dynamic_shared_start + dynamic
                            : kSharedStart + kernel.static_shared_bytes);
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
  barriers = {};
  spins = 0;
  std::ranges::fill(shared, kPoison);
  std::ranges::fill(local, kPoison);
  for (Warp& warp : warps) {
    const u64 threads = volume(grid.launch.block) - warp.index * kLanes;
    warp.live = warp.active = threads >= kLanes ? kAllLanes : (1U << threads) - 1;
    warp.pc = 0;
    warp.spins = 0;
    warp.poll_signature = 0;
    for (const auto& [reg, value] : grid.kernel.specials) {
      for (u32 lane = 0; lane < kLanes; ++lane) warp.lanes<u32>(reg)[lane] = value(warp, lane);
    }
  }
}

void Block::release_if_complete(Barrier& barrier) {
  const bool complete = barrier.expected == 0
                            ? (live_warps & ~barrier.arrived) == 0
                            : static_cast<u32>(std::popcount(barrier.arrived)) >= barrier.expected;
  if (barrier.arrived == 0 || !complete) return;
  ++grid.counters.barriers;
  for (const u32 i : Lanes(barrier.waiting)) {
    Warp& warp = warps[i];
    const Instruction& instruction = *std::exchange(warp.barrier, nullptr);
    if (instruction.out.empty()) continue;
    const u64 result = instruction.lane_function(instruction, barrier.votes, barrier.voters, 0, 0);
    for (const u32 lane : Lanes(warp.live)) warp.set(instruction.out[0], lane, result);
  }
  barrier = {};
}

GpusimCounters run_launch(const Launch& launch, Memory& memory) {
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
  while (!resident.empty()) {
    const auto at = resident.begin() + static_cast<s64>(grid.random() % resident.size());
    Block& block = **at;
    run_round(block);
    if (block.live_warps != 0) {
      if (block.spins >= kSpinLimit) check_for_deadlock(resident);
    } else if (order.done()) {
      resident.erase(at);
    } else {
      block.start(order.take());
    }
  }

  GpusimCounters& counters = grid.counters;
  const auto issued = [&](Unit unit) { return grid.issued[static_cast<size_t>(unit)]; };
  counters.integer_instructions = issued(Unit::integer);
  counters.float_instructions = issued(Unit::f32);
  counters.double_instructions = issued(Unit::f64);
  counters.tensor_instructions = issued(Unit::tensor);
  counters.memory_instructions = issued(Unit::memory);
  counters.warp_instructions = issued(Unit::warp);
  counters.control_instructions = issued(Unit::control);
  counters.blocks = volume(launch.grid);
  return counters;
}

}  // namespace gpusim
