#include "tests/gpusim/machine/machine.hpp"

namespace gpusim {

RegisterChecker::State& RegisterChecker::watch(const Warp& warp, Reg reg) {
  if (!watching()) states_.resize(warp.grid->kernel.register_bytes / kRegBytes);
  return states_[reg.offset / kRegBytes];
}

void RegisterChecker::execute(Warp& warp, const Instruction& instruction, u32 mask) {
  const Flow flow = instruction.flow;
  State result;
  const bool uses = flow != Flow::copies && flow != Flow::accumulates;
  if (uses) result.used_after = fences_;
  for (const Reg reg : instruction.in) {
    State& state = states_[reg.offset / kRegBytes];
    result.undefined |= state.undefined;
    result.group = std::max(result.group, state.group);
    if (uses && state.group != 0) state.used_after = fences_;
    if (flow == Flow::copies) result.used_after = std::max(result.used_after, state.used_after);
  }
  // The assembler removes plain moves of an accumulator, so they are no use of it.
  if (result.group > finished_group_ && uses) {
    warp.fail(*Lanes(mask), CUDA_ERROR_LAUNCH_FAILED,
              "use before wait: a wgmma is still computing this register");
  }
  if (flow == Flow::selects) {
    const u32 first = warp.true_lanes(instruction.in[2]);
    result.undefined =
        (at(instruction.in[0]).undefined & first) | (at(instruction.in[1]).undefined & ~first);
  } else if (flow != Flow::merges && flow != Flow::copies) {
    result.undefined = 0;
  }
  for (const Reg reg : instruction.out) {
    State& state = watch(warp, reg);
    if (flow == Flow::accumulates && state.used_after == fences_) {
      warp.fail(*Lanes(mask), CUDA_ERROR_LAUNCH_FAILED,
                "missing wgmma.fence: an accumulator was used since the last one");
    }
    state.used_after = result.used_after;
    state.group = result.group;
    if (flow != Flow::shuffles) set_undefined(warp, reg, mask, result.undefined, false);
  }
  instruction.execute(warp, instruction, mask);
}

void RegisterChecker::set_undefined(const Warp& warp, Reg reg, u32 mask, u32 lanes, bool fresh) {
  if ((lanes & mask) == 0 && !watching()) return;
  u32& undefined = watch(warp, reg).undefined;
  undefined = (undefined & ~mask) | (lanes & mask);
  if (fresh && (lanes & mask) != 0) origin_line_ = warp.code[warp.pc - 1].line;
}

void RegisterChecker::require_defined(const Warp& warp, u32 lanes) const {
  if (lanes == 0) return;
  warp.fail(*Lanes(lanes), CUDA_ERROR_LAUNCH_FAILED,
            format("store of an undefined value: it comes from unwritten shared memory or from a "
                   "lane outside a shuffle, last at PTX line %u",
                   origin_line_));
}

void RegisterChecker::set_pending(const Warp& warp, Reg reg, u32 group) {
  watch(warp, reg).group = group;
}

}  // namespace gpusim
