// Branches, block barriers and fences.
#include "tests/gpusim/instructions/lanes.hpp"

namespace gpusim {
namespace {

using I = const Instruction&;

enum BarrierMode : u32 { kArriveOnly = 1, kUnaligned = 2 };

void nothing(Warp&, I, u32) {}

// Sources: the barrier's number, its thread count or 0, and for a reduction a predicate.
void block_barrier(Warp& warp, I i, u32 mask) {
  if (warp.gather(mask, kAllLanes, (i.mode & kUnaligned) != 0) == 0) return;
  const u32 lane = *Lanes(mask);
  Block& block = *warp.block;
  const u64 number = warp.get(i.in[0], lane);
  const u64 threads = warp.get(i.in[1], lane);
  if (number >= kNamedBarriers || threads % kLanes != 0) {
    warp.fail(lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
              format("there is no barrier %lu for %lu threads", number, threads));
  }
  Barrier& barrier = block.barriers[number];
  if (!i.out.empty()) {
    barrier.votes += std::popcount(warp.true_lanes(i.in[2]) & warp.live);
    barrier.voters += std::popcount(warp.live);
  }
  block.arrive(warp, number, threads / kLanes, (i.mode & kArriveOnly) != 0 ? nullptr : &i);
}

Execute decode_barrier(Decoder& d) {
  Instruction& i = d.instruction();
  d.ignore({"cta"});
  const int kind = d.require({"sync", "arrive", "red"});
  const bool aligned = d.take("aligned") || d.opcode() == "bar" || kind == 2;
  i.mode = (kind == 1 ? kArriveOnly : 0U) | (aligned ? 0U : kUnaligned);
  const size_t first = kind == 2 ? 1 : 0;
  d.read(first, Type::u32);
  if (d.operand_count() > 2 * first + 1) {
    d.read(first + 1, Type::u32);
  } else {
    d.read_constant(0, Type::u32);
  }
  if (kind == 2) {
    constexpr LaneFunction kReductions[] = {
        [](I, u64 votes, u64, u64, u64) { return votes; },
        [](I, u64 votes, u64 voters, u64, u64) -> u64 { return predicate(votes == voters); },
        [](I, u64 votes, u64, u64, u64) -> u64 { return predicate(votes > 0); }};
    i.lane_function = kReductions[d.require({"popc", "and", "or"})];
    d.write(0, d.take_type());
    d.read(d.operand_count() - 1, Type::pred);
  }
  return block_barrier;
}

Execute decode_fence(Decoder& d) {
  Order& order = d.instruction().order = d.take_order();
  d.ignore({"gl"});
  if (d.take("mbarrier_init")) return nothing;
  if (d.take("proxy")) {
    d.require({"async"});
    if (d.take_space() == Space::global) return nothing;
    return [](Warp& warp, I, u32) { warp.block->ordering.proxy_fence(warp); };
  }
  if (!order.strong) order.acquire = order.release = true;
  return [](Warp& warp, I i, u32) { warp.block->ordering.fence(warp, i.order); };
}

}  // namespace

Execute decode_control(Decoder& d) {
  const std::string_view op = d.opcode();
  Instruction& instruction = d.instruction();
  instruction.unit = Unit::control;
  if (op == "bra") {
    d.ignore({"uni"});
    if (d.operand(0).kind != Operand::Kind::label) d.unsupported("unknown label");
    instruction.target = d.operand(0).id;
    return [](Warp& warp, I i, u32 mask) { warp.branch(i, mask); };
  }
  if (op == "ret" || op == "exit") {
    d.ignore({"uni"});
    return [](Warp& warp, I, u32 mask) { warp.exit(mask); };
  }
  if (op == "trap" || op == "brkpt") {
    instruction.mode = d.take("assert");
    return [](Warp& warp, I i, u32 mask) {
      warp.fail(*Lanes(mask), i.mode != 0 ? CUDA_ERROR_ASSERT : CUDA_ERROR_LAUNCH_FAILED,
                i.mode != 0 ? "assertion failed" : "trap");
    };
  }
  if (op == "barrier" && d.take("cluster")) {  // of one block
    d.ignore({"aligned"});
    d.take_order();
    if (d.require({"arrive", "wait"}) == 0) return nothing;
    d.read_constant(0, Type::u32);
    d.read_constant(0, Type::u32);
    return block_barrier;
  }
  if ((op == "bar" || op == "barrier") && !d.take("warp")) return decode_barrier(d);
  if (op == "fence" || op == "membar") return decode_fence(d);
  if (op == "nanosleep") {
    d.require({"u32"});
    return [](Warp& warp, I, u32) { warp.yield(); };
  }
  // Launches never overlap and registers are unlimited, so these have nothing to do.
  if (op == "griddepcontrol" || op == "setmaxnreg") {
    d.ignore({"wait", "launch_dependents", "inc", "dec", "sync", "aligned", "u32"});
    return nothing;
  }
  return nullptr;
}

}  // namespace gpusim
