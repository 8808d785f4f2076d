// Follows two kinds of register that must not be used: those that hold undefined values, and those
// that a wgmma is still computing. It costs nothing until a warp has one.
//
// Kernels often load unwritten shared memory, or shuffle from an absent lane, and discard the
// value. So an undefined value is reported only when it is stored to global memory.
#pragma once

#include <vector>

#include "tests/gpusim/machine/kernel.hpp"

namespace gpusim {

class RegisterChecker {
 public:
  bool watching() const { return !states_.empty(); }
  void reset() {
    states_.clear();
    finished_group_ = 0;
  }
  // Runs the instruction in place of the warp, while watching.
  void execute(Warp& warp, const Instruction& instruction, u32 mask);

  u32 undefined_lanes(Reg reg) const { return watching() ? at(reg).undefined : 0; }
  // Sets which of the lanes in `mask` are undefined. `fresh` if this instruction made them so.
  void set_undefined(const Warp& warp, Reg reg, u32 mask, u32 lanes, bool fresh);
  void require_defined(const Warp& warp, u32 lanes) const;

  // wgmma groups are numbered from 1.
  void set_pending(const Warp& warp, Reg reg, u32 group);
  void finish_groups(u32 last) { finished_group_ = last; }
  // A wgmma.fence must lie between any other use of an accumulator and the next wgmma.
  void fence() { ++fences_; }

 private:
  struct State {
    u32 undefined = 0;
    u32 group = 0;
    u32 used_after = 0;  // the latest fence before its latest use
  };
  State& watch(const Warp& warp, Reg reg);
  const State& at(Reg reg) const { return states_[reg.offset / kRegBytes]; }

  std::vector<State> states_;
  u32 origin_line_ = 0;
  u32 finished_group_ = 0;
  u32 fences_ = 1;
};

}  // namespace gpusim
