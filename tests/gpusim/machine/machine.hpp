// The state of a running launch: a grid of blocks of warps.
//
// Lanes of a warp run together until a branch splits them. The split lanes then advance
// independently, as on every GPU since Volta, and merge whenever they reach the same instruction.
#pragma once

#include <array>
#include <bit>
#include <utility>

#include "tests/gpusim/checks/global.hpp"
#include "tests/gpusim/checks/registers.hpp"
#include "tests/gpusim/gpusim.hpp"
#include "tests/gpusim/machine/kernel.hpp"
#include "tests/gpusim/machine/memory.hpp"
#include "tests/gpusim/machine/pending.hpp"

namespace gpusim {

using Dim3 = std::array<u32, 3>;
inline u64 volume(const Dim3& d) { return u64{d[0]} * d[1] * d[2]; }

struct Schedule {
  u64 seed = 0;
  u64 resident_blocks = 0;  // 0: two to four, by the seed
  bool ascending = false;   // start blocks in index order

  // Another schedule. One in four has a single resident block, and one in four has 16.
  Schedule next() const {
    constexpr u64 kResidents[] = {0, 1, 0, 16};
    return {seed + 1, kResidents[(seed + 1) % 4], ascending};
  }
};

struct Launch {
  std::shared_ptr<const Kernel> kernel;
  Dim3 grid{};
  Dim3 block{};
  u32 dynamic_shared_bytes = 0;
  std::vector<u8> parameters;
  int device = 0;
  u32 multiprocessors = 0;
  Schedule schedule;
  bool checks = true;
  u64 max_rounds = ~u64{0};
};

struct LaunchResult {
  GpusimCounters counters;
  std::vector<bool> forms_run;
  std::vector<u64> issued;  // by instruction
  u64 rounds = 0;           // in each, the warps of one block take a turn
};

// Runs every block to its end, or throws a Fault that names the kernel, thread and line.
LaunchResult run_launch(const Launch& launch, Memory& memory);

// Iterates over the set bits of a lane mask.
class Lanes {
 public:
  explicit Lanes(u32 mask) : mask_(mask) {}
  Lanes begin() const { return *this; }
  static Lanes end() { return Lanes(0); }
  u32 operator*() const { return std::countr_zero(mask_); }
  void operator++() { mask_ &= mask_ - 1; }
  bool operator==(const Lanes&) const = default;

 private:
  u32 mask_;
};

inline constexpr auto kLaneBits = [] {
  std::array<u32, kLanes> bits{};
  for (u32 lane = 0; lane < kLanes; ++lane) bits[lane] = 1U << lane;
  return bits;
}();

struct Block;
struct Grid;

struct Warp {
  // Lanes that are not running now.
  struct Path {
    enum class State : u8 { ready, napping, waiting };
    u32 pc;
    u32 mask;
    State state;
  };

  template <class T>
  T* lanes(Reg reg) const {
    return reinterpret_cast<T*>(registers + reg.offset);
  }
  u64 get(Reg reg, u32 lane) const {
    return reg.wide ? lanes<u64>(reg)[lane] : lanes<u32>(reg)[lane];
  }
  void set(Reg reg, u32 lane, u64 value) const {
    if (reg.wide) {
      lanes<u64>(reg)[lane] = value;
    } else {
      lanes<u32>(reg)[lane] = value;
    }
  }
  u32 true_lanes(Reg predicate) const {
    u32 mask = 0;
    for (u32 lane = 0; lane < kLanes; ++lane) mask |= lanes<u32>(predicate)[lane] & kLaneBits[lane];
    return mask;
  }

  void run(s32 instructions);
  void yield() { budget = 0; }
  void branch(const Instruction& instruction, u32 mask);
  void exit(u32 mask);
  // At a label: lets lanes that are behind catch up.
  void join() {
    if (!parked.empty()) park(active, pc, Path::State::ready);
  }
  // Holds `mask` at the current instruction until the live lanes of `needed` are there too, or at
  // any instruction of its kind if `anywhere`. Returns all those lanes, or 0 if some are missing.
  u32 gather(u32 mask, u32 needed, bool anywhere = false);
  // Notes a read that a spin loop could be waiting on.
  void poll(u64 address) {
    poll_signature = poll_signature * 31 + address + 1;
    spin_pc = pc;
  }
  WarpPending& pending() {
    if (!started_work) started_work = std::make_unique<WarpPending>();
    return *started_work;
  }
  [[noreturn]] void fail(u32 lane, CUresult result, const std::string& what) const;

  u8* registers = nullptr;
  const Instruction* code = nullptr;
  u32 pc = 0;  // of the next instruction
  u32 active = 0;
  u32 live = 0;
  u32 carry = 0;  // the condition code, a bit per lane
  s32 budget = 0;
  std::vector<Path> parked;
  Grid* grid = nullptr;
  Block* block = nullptr;
  u32 index = 0;
  const Instruction* barrier = nullptr;  // where the whole warp waits for its block
  u64 poll_signature = 0;
  std::array<u64, 4> recent_polls{};
  u32 spins = 0;
  u32 spin_pc = 0;
  std::unique_ptr<WarpPending> started_work;
  RegisterChecker register_checker;

 private:
  void park(u32 mask, u32 at, Path::State state);
  void pick_path();
};

// After the named barriers comes one for each warpgroup.
inline constexpr u32 kNamedBarriers = 16;

struct Barrier {
  u32 arrived = 0;   // a bit per warp
  u32 waiting = 0;   // those of them that did not merely arrive
  u32 expected = 0;  // warps; 0 for all that are alive
  u32 votes = 0;
  u32 voters = 0;
  Clock clock{};
};

struct Block {
  explicit Block(Grid& owner);
  void start(u64 block_number);
  // The warp then waits, at `waits_at`, unless that is null.
  void arrive(Warp& warp, u32 barrier, u32 expected_warps, const Instruction* waits_at);
  void release_if_complete(Barrier& barrier);
  void finish();

  Grid& grid;
  u64 number = 0;
  Dim3 index{};
  std::vector<Warp> warps;
  u32 live_warps = 0;
  std::array<Barrier, kNamedBarriers + 8> barriers{};
  std::unordered_map<u32, MemoryBarrier> memory_barriers;
  HostArray<u8> registers;
  std::vector<u8> shared;  // indexed by shared address
  std::vector<u8> local;
  u64 spins = 0;  // since `progress_seen`
  u64 progress_seen = 0;
  Ordering ordering;
  SharedChecker shared_checker;
  std::vector<u8> group_hints;  // scratch for Access, by shared address
};

struct Grid {
  u64 random();
  u32 tick() { return ++now; }

  const Launch& launch;
  const Kernel& kernel;
  Memory& memory;
  u64 random_state;
  GpusimCounters counters{};
  std::vector<u64> issued = std::vector<u64>(kernel.code.size());
  u64 progress = 0;  // counts the events that can end another thread's wait
  u64 clock = 0;
  u32 now = 0;  // the time of checks/ordering.hpp
  Releases releases{};
  GlobalChecker global_checker{kernel.global_granule};
};

u32 (*special_register(const std::string& name))(const Warp&, u32 lane);

}  // namespace gpusim
