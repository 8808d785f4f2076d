// A kernel, decoded once into instructions that each run on a whole warp.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "tests/gpusim/ptx/syntax.hpp"

namespace gpusim {

inline constexpr u32 kLanes = 32;
inline constexpr u32 kAllLanes = ~0U;

// Generic addresses. Local and parameter addresses are their own generic addresses, and constant
// memory is global memory, so only shared addresses change under cvta.
inline constexpr u64 kWindowBytes = 1 << 24;
inline constexpr u64 kSharedWindow = 1 * kWindowBytes;
inline constexpr u64 kLocalWindow = 2 * kWindowBytes;
inline constexpr u64 kParamWindow = 3 * kWindowBytes;
inline constexpr u32 kSharedStart = 1024;  // the system owns what lies below

// A place in a warp's register file: 32 lanes of 64 bits if wide, else of 32 bits. Narrower values
// sit in the low bits, and predicates are 0 or ~0. Constants have registers too.
struct Reg {
  u32 offset = 0;  // 0: none
  bool wide = false;
};
inline constexpr u32 kRegBytes = kLanes * sizeof(u32);

enum class Unit : u8 { none, integer, f32, f64, tensor, memory, warp, control };
enum class Rounding : u8 { nearest, zero, down, up };

// How an instruction passes on the state that checks/registers.hpp follows. Bit operations may mask
// an undefined part away, so they count as clearing it.
enum class Flow : u8 { clears, merges, copies, selects, shuffles, accumulates };

// The ordering that a memory instruction asks for.
struct Order {
  bool strong = false;  // volatile, relaxed or more
  bool acquire = false;
  bool release = false;
  bool device_wide = true;
  bool read_only = false;  // ld.global.nc
};

struct Warp;
struct Instruction;
using Execute = void (*)(Warp&, const Instruction&, u32 mask);
using LaneFunction = u64 (*)(const Instruction&, u64 a, u64 b, u64 c, u64 d);

struct Instruction {
  Execute execute = nullptr;
  Reg guard;
  std::vector<Reg> out;
  std::vector<Reg> in;
  bool guard_negated = false;
  Unit unit = Unit::none;
  Flow flow = Flow::clears;
  Type type = Type::b32;
  Type source_type = Type::b32;
  Space space = Space::generic;
  Rounding rounding = Rounding::nearest;
  Order order;
  u32 mode = 0;   // the meaning is private to each opcode
  u32 bytes = 0;  // accessed by each lane
  s64 offset = 0;
  Execute inner = nullptr;  // what a wrapper around another instruction runs
  LaneFunction lane_function = nullptr;
  u32 target = 0;  // of a branch
  u32 rank = 0;    // diverged lanes at the lowest rank run first, so that they meet again
  u32 line = 0;
  u32 form = 0;  // index into Kernel::forms
};

struct Kernel {
  struct Parameter {
    u32 offset;
    u32 bytes;
  };
  struct Constant {
    Reg reg;
    u64 value;
  };
  struct Special {
    Reg reg;
    u32 (*value)(const Warp&, u32 lane);
  };

  std::string name;
  std::shared_ptr<const std::string> ptx;  // of its module
  std::vector<Instruction> code;
  std::vector<std::string> forms;  // the distinct opcodes with their modifiers
  std::vector<Parameter> parameters;
  std::vector<Constant> constants;
  std::vector<Special> specials;
  u32 parameter_bytes = 0;
  u32 register_bytes = kRegBytes;
  u32 local_bytes = 0;
  u32 static_shared_bytes = 0;
  u32 dynamic_shared_start = 0;
  u32 max_threads = 0;
  u32 required_threads = 0;
  // The narrowest stores, capped at a word: races need no finer tracking than this.
  u32 shared_granule = 4;
  u32 global_granule = 4;
};

using Addresses = std::unordered_map<std::string, u64>;

// `globals` gives the addresses of the module's global and constant variables.
Kernel decode_kernel(const PtxModule& module, const Function& entry, const Addresses& globals);

// The bits of a literal operand when it is used as `type`.
u64 literal_bits(const Operand& literal, Type type);

inline u64 round_up(u64 value, u64 multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

}  // namespace gpusim
