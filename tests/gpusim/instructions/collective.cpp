// Instructions in which the lanes of a warp exchange values. The last source is the member mask.
#include <algorithm>

#include "tests/gpusim/instructions/lanes.hpp"

namespace gpusim {
namespace {

using I = const Instruction&;

// Waits for the members. Returns the lanes that now execute together, or 0.
u32 gather_members(Warp& warp, I i, u32 mask, bool anywhere = false) {
  const u32* members = warp.lanes<u32>(i.in.back());
  u32 needed = 0;
  u32 named = 0;
  for (u32 lane = 0; lane < kLanes; ++lane) {
    needed |= (mask & kLaneBits[lane]) != 0 ? members[lane] : 0;
    named |= members[lane] & kLaneBits[lane];
  }
  if (const u32 strangers = mask & ~named) {
    const u32 lane = *Lanes(strangers);
    warp.fail(lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
              format("wrong member mask: %08x leaves out lane %u itself", members[lane], lane));
  }
  mask = warp.gather(mask, needed, anywhere);
  if (anywhere) return mask;
  for (u32 left = mask; left != 0;) {
    const u32 lane = *Lanes(left);
    const u32 group = members[lane];
    u32 agree = 0;
    for (u32 other = 0; other < kLanes; ++other) {
      agree |= members[other] == group ? kLaneBits[other] : 0;
    }
    if (const u32 differ = group & mask & ~agree) {
      warp.fail(lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
                format("wrong member mask: %08x here, but %08x in lane %u", group,
                       members[*Lanes(differ)], *Lanes(differ)));
    }
    left &= ~agree;
  }
  return mask;
}

enum ShuffleMode : u32 { kUp, kDown, kButterfly, kIndex };

void shuffle(Warp& warp, I i, u32 mask) {
  mask = gather_members(warp, i, mask);
  const u32* values = warp.lanes<u32>(i.in[0]);
  const s32* offsets = warp.lanes<s32>(i.in[1]);
  const s32* controls = warp.lanes<s32>(i.in[2]);
  const u32* members = warp.lanes<u32>(i.in[3]);
  u32 result[kLanes];
  u32 in_range[kLanes];
  const u32 mode = i.mode;
  const u32 defined = ~warp.register_checker.undefined_lanes(i.in[0]);
  u32 undefined = 0;
  u32 absent = 0;
  for (s32 lane = 0; lane < 32; ++lane) {
    const s32 offset = offsets[lane] & 31;
    const s32 segment = controls[lane] >> 8 & 31;
    const s32 bound = (lane & segment) | (controls[lane] & 31 & ~segment);
    const s32 wanted = mode == kUp          ? lane - offset
                       : mode == kDown      ? lane + offset
                       : mode == kButterfly ? lane ^ offset
                                            : (lane & segment) | (offset & ~segment);
    const bool valid = mode == kUp ? wanted >= bound : wanted <= bound;
    const s32 source = valid ? wanted : lane;
    // What an absent lane supplies is undefined, and harmless as long as it is not used.
    const u32 present = (mask & members[lane]) >> source & 1;
    result[lane] = present != 0 ? values[source] : 0xffbadbad;
    absent |= (present ^ 1) << lane;
    undefined |= (~defined >> source & 1) << lane;
    in_range[lane] = predicate(valid);
  }
  blend(warp.lanes<u32>(i.out[0]), result, mask);
  if (i.out.size() > 1) blend(warp.lanes<u32>(i.out[1]), in_range, mask);
  if (!warp.grid->launch.checks) return;
  warp.register_checker.set_undefined(warp, i.out[0], mask, undefined | absent,
                                      (absent & mask) != 0);
}

void vote(Warp& warp, I i, u32 mask) {
  mask = gather_members(warp, i, mask);
  const u32 votes = warp.true_lanes(i.in[0]);
  const u32* members = warp.lanes<u32>(i.in[1]);
  const u32 mode = i.mode;
  u32 result[kLanes];
  for (u32 lane = 0; lane < kLanes; ++lane) {
    const u32 voters = members[lane] & mask;
    const u32 yes = votes & voters;
    const u32 all = predicate(yes == voters);
    const u32 any = predicate(yes != 0);
    result[lane] = mode == 0 ? yes : mode == 1 ? all : mode == 2 ? any : all | ~any;
  }
  blend(warp.lanes<u32>(i.out[0]), result, mask);
}

template <class T>
void match(Warp& warp, I i, u32 mask) {
  mask = gather_members(warp, i, mask);
  const T* values = warp.lanes<T>(i.in[0]);
  u32 result[kLanes] = {};
  u32 all_same[kLanes] = {};
  for (const u32 lane : Lanes(mask)) {
    const u32 members = warp.lanes<u32>(i.in[1])[lane] & mask;
    u32 same = 0;
    for (u32 other = 0; other < kLanes; ++other) {
      same |= predicate(values[other] == values[lane]) & kLaneBits[other];
    }
    all_same[lane] = predicate((same & members) == members);
    result[lane] = members & (i.mode == 0 ? same : all_same[lane]);
  }
  blend(warp.lanes<u32>(i.out[0]), result, mask);
  if (i.out.size() > 1) blend(warp.lanes<u32>(i.out[1]), all_same, mask);
}

void reduce(Warp& warp, I i, u32 mask) {
  mask = gather_members(warp, i, mask);
  for (u32 left = mask; left != 0;) {
    const u32 group = warp.lanes<u32>(i.in[1])[*Lanes(left)] & mask;
    const auto value = [&](u32 lane) -> s64 { return extend(warp.get(i.in[0], lane), i.type); };
    s64 total = value(*Lanes(group));
    for (const u32 lane : Lanes(group & (group - 1))) {
      const s64 x = value(lane);
      const s64 results[] = {total + x, std::min(total, x), std::max(total, x),
                             total & x, total | x,          total ^ x};
      total = results[i.mode];
    }
    for (const u32 lane : Lanes(group)) warp.set(i.out[0], lane, total);
    left &= ~group;
  }
}

void elect(Warp& warp, I i, u32 mask) {
  mask = gather_members(warp, i, mask);
  for (const u32 lane : Lanes(mask)) {
    const u32 leader = *Lanes(warp.lanes<u32>(i.in[0])[lane] & mask);
    warp.set(i.out[0], lane, leader);
    warp.set(i.out[1], lane, predicate(lane == leader));
  }
}

void warp_barrier(Warp& warp, I i, u32 mask) {
  const u32 met = gather_members(warp, i, mask, true);
  for (u32 left = mask & met; left != 0;) {
    const u32 group = warp.lanes<u32>(i.in[0])[*Lanes(left)] & met;
    warp.block->ordering.sync_lanes(warp, group);
    left &= ~group;
  }
}

}  // namespace

Execute decode_warp(Decoder& d) {
  const std::string_view op = d.opcode();
  Instruction& instruction = d.instruction();
  instruction.unit = Unit::warp;
  if (op == "activemask") {
    d.write(0, d.take_type());
    return [](Warp& warp, I i, u32 mask) {
      for (const u32 lane : Lanes(mask)) warp.set(i.out[0], lane, mask);
    };
  }
  if (!d.take("sync")) return nullptr;
  if (op == "bar" && d.take("warp")) {
    d.read(0, Type::b32);
    return warp_barrier;
  }
  if (op == "elect" && d.operand(0).kind == Operand::Kind::pair) {
    d.operands(Type::b32, 1);
    return elect;
  }
  if (op == "shfl") {
    instruction.mode = d.require({"up", "down", "bfly", "idx"});
    d.operands(d.take_type(), 4);
    return shuffle;
  }
  if (op != "vote" && op != "match" && op != "redux") return nullptr;
  const Type type = instruction.type = d.take_type();
  if (is_float(type)) d.unsupported();
  d.write(0, Type::b32);
  d.read(1, op == "vote" ? Type::pred : type);
  d.read(2, Type::b32);
  if (op == "vote") {
    instruction.mode = d.require({"ballot", "all", "any", "uni"});
    return vote;
  }
  if (op == "match") {
    instruction.mode = d.require({"any", "all"});
    return type == Type::b64 ? match<u64> : match<u32>;
  }
  instruction.mode = d.require({"add", "min", "max", "and", "or", "xor"});
  return reduce;
}

}  // namespace gpusim
