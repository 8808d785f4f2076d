#include <algorithm>

#include "tests/gpusim/machine/machine.hpp"

namespace gpusim {
namespace {

using State = Warp::Path::State;

// How long spinning lanes keep the rest of their warp waiting.
constexpr u32 kSpinsBeforeNap = 64;

u32 thread_index(const Warp& warp, u32 lane, int axis) {
  const Dim3& size = warp.grid->launch.block;
  const u32 thread = warp.index * kLanes + lane;
  if (axis == 0) return thread % size[0];
  return axis == 1 ? thread / size[0] % size[1] : thread / size[0] / size[1];
}

using SpecialValue = u32 (*)(const Warp&, u32);

template <int kAxis>
SpecialValue special_vector(std::string_view name) {
  if (name == "%tid") return [](const Warp& w, u32 lane) { return thread_index(w, lane, kAxis); };
  if (name == "%ntid") return [](const Warp& w, u32) { return w.grid->launch.block[kAxis]; };
  // Every cluster is one block.
  if (name == "%ctaid" || name == "%clusterid") {
    return [](const Warp& w, u32) { return w.block->index[kAxis]; };
  }
  if (name == "%nctaid" || name == "%nclusterid") {
    return [](const Warp& w, u32) { return w.grid->launch.grid[kAxis]; };
  }
  if (name == "%cluster_ctaid") return [](const Warp&, u32) { return 0U; };
  if (name == "%cluster_nctaid") return [](const Warp&, u32) { return 1U; };
  return nullptr;
}

}  // namespace

SpecialValue special_register(const std::string& name) {
  const std::string stem = name.substr(0, name.find('.'));
  if (name.ends_with(".x")) return special_vector<0>(stem);
  if (name.ends_with(".y")) return special_vector<1>(stem);
  if (name.ends_with(".z")) return special_vector<2>(stem);
  static constexpr std::pair<std::string_view, SpecialValue> kScalars[] = {
      {"%laneid", [](const Warp&, u32 lane) { return lane; }},
      {"%warpid", [](const Warp& w, u32) { return w.index; }},
      {"%lanemask_eq", [](const Warp&, u32 lane) { return 1U << lane; }},
      {"%lanemask_lt", [](const Warp&, u32 lane) { return (1U << lane) - 1; }},
      {"%lanemask_le", [](const Warp&, u32 lane) { return (2U << lane) - 1; }},
      {"%lanemask_ge", [](const Warp&, u32 lane) { return kAllLanes << lane; }},
      {"%lanemask_gt", [](const Warp&, u32 lane) { return ~1U << lane; }},
      {"%cluster_ctarank", [](const Warp&, u32) { return 0U; }},
      {"%cluster_nctarank", [](const Warp&, u32) { return 1U; }},
      {"%nsmid", [](const Warp& w, u32) { return w.grid->launch.multiprocessors; }},
      {"%smid",
       [](const Warp& w, u32) -> u32 { return w.block->number % w.grid->launch.multiprocessors; }},
      {"%dynamic_smem_size",
       [](const Warp& w, u32) { return w.grid->launch.dynamic_shared_bytes; }},
  };
  for (const auto& [known, value] : kScalars) {
    if (known == name) return value;
  }
  return nullptr;
}

void Warp::run(s32 instructions) {
  u64* const issued = grid->issued.data();
  for (budget = instructions; budget > 0; --budget) {
    if (active == 0) {
      if (live == 0) return;
      pick_path();
    }
    const Instruction& instruction = code[pc++];
    u32 mask = active;
    if (instruction.guard.offset != 0) {
      const u32 holds = true_lanes(instruction.guard);
      mask &= instruction.guard_negated ? ~holds : holds;
      if (mask == 0) continue;
    }
    ++issued[pc - 1];
    if (register_checker.watching()) {
      register_checker.execute(*this, instruction, mask);
    } else {
      instruction.execute(*this, instruction, mask);
    }
  }
}

void Warp::park(u32 mask, u32 at, State state) {
  if (mask == 0) return;
  active &= ~mask;
  for (Path& path : parked) {
    if (path.pc == at && path.state == state) {
      path.mask |= mask;
      return;
    }
  }
  parked.push_back({at, mask, state});
}

void Warp::pick_path() {
  const auto best = std::ranges::min_element(
      parked, {}, [&](const Path& path) { return std::pair(path.state, code[path.pc].rank); });
  if (best->state == State::waiting) {
    std::string where;
    for (const Path& path : parked) {
      where += format("; lanes %08x are at line %u", path.mask, code[path.pc].line);
    }
    pc = best->pc + 1;
    fail(*Lanes(best->mask), CUDA_ERROR_ILLEGAL_INSTRUCTION,
         "divergent barrier or wrong member mask: lanes wait for others that never come" + where);
  }
  if (best->state == State::napping) {
    // Take turns, or one spin loop could starve the one that it waits for.
    const auto oldest = std::ranges::find(parked, State::napping, &Path::state);
    pc = oldest->pc;
    active = oldest->mask;
    parked.erase(oldest);
    return;
  }
  pc = best->pc;
  active = best->mask;
  parked.erase(best);
}

void Warp::branch(const Instruction& instruction, u32 mask) {
  // A wait on a flag that is not volatile compiles to an empty loop.
  if (&code[instruction.target + 1] == &instruction) poll(0);
  if (poll_signature != 0 && code[instruction.target].rank <= instruction.rank) {
    // A loop that reads the same flags as on a recent turn is a spin loop.
    const u64 signature = std::exchange(poll_signature, 0);
    const bool spinning = std::ranges::count(recent_polls, signature) > 0;
    recent_polls = {signature, recent_polls[0], recent_polls[1], recent_polls[2]};
    if (spinning) {
      yield();
      ++block->spins;
      if (++spins % kSpinsBeforeNap == 0) return park(mask, instruction.target + 1, State::napping);
    }
  }
  // A target is a label, whose only work is join().
  if (mask == active && parked.empty()) {
    pc = instruction.target + 1;
    return;
  }
  park(mask, instruction.target + 1, State::ready);
  park(active, pc, State::ready);
}

void Warp::exit(u32 mask) {
  active &= ~mask;
  live &= ~mask;
  ++grid->progress;
  for (const Path& path : std::exchange(parked, {})) park(path.mask, path.pc, State::ready);
  if (live != 0) return;
  block->live_warps &= ~(1U << index);
  for (Barrier& each : block->barriers) block->release_if_complete(each);
}

u32 Warp::gather(u32 mask, u32 needed, bool anywhere) {
  if ((needed & live & ~mask) == 0) return mask;
  const u32 here = pc - 1;
  const auto takes_part = [&](const Path& path) {
    return path.state == State::waiting && (path.mask & needed) != 0 &&
           (path.pc == here || (anywhere && code[path.pc].execute == code[here].execute));
  };
  u32 present = mask;
  for (const Path& path : parked) present |= takes_part(path) ? path.mask : 0;
  if ((needed & live & ~present) != 0) {
    park(mask, here, State::waiting);
    return 0;
  }
  const u32 running = active;
  for (const Path& path : std::exchange(parked, {})) {
    if (!takes_part(path)) {
      park(path.mask, path.pc, path.state);
    } else if (path.pc == here) {
      // Lanes that name other members go round again, and wait for those.
      active |= path.mask & needed;
      park(path.mask & ~needed, here, State::waiting);
    } else {
      park(path.mask & needed, path.pc + 1, State::ready);
      park(path.mask & ~needed, path.pc, State::waiting);
    }
  }
  active |= running;
  return mask | (present & needed);
}

void Warp::fail(u32 lane, CUresult result, const std::string& what) const {
  const Instruction& instruction = code[pc - 1];
  throw Fault{result,
              what + format("\n  in kernel %s, block (%u,%u,%u), thread (%u,%u,%u)"
                            "\n  at PTX line %u: %s",
                            grid->kernel.name.substr(0, 400).c_str(), block->index[0],
                            block->index[1], block->index[2], thread_index(*this, lane, 0),
                            thread_index(*this, lane, 1), thread_index(*this, lane, 2),
                            instruction.line, grid->kernel.forms[instruction.form].c_str())};
}

}  // namespace gpusim
