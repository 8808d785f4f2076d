// Loads, stores and atomics. The first source is the address.
#include "tests/gpusim/instructions/formats.hpp"
#include "tests/gpusim/instructions/lanes.hpp"
#include "tests/gpusim/machine/access.hpp"

namespace gpusim {
namespace {

using I = const Instruction&;

template <class T>
T read_as(const u8* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

void mark_undefined(const Access& access, I i, u32 suspects) {
  Warp& warp = access.warp;
  const u32 width = i.bytes / std::max<size_t>(i.out.size(), 1);
  for (u32 at = 0; at < i.out.size(); ++at) {
    u32 lanes = 0;
    for (const u32 lane : Lanes(suspects)) {
      const u32 address = access.address[lane] + at * width;
      lanes |= u32{warp.block->shared_checker.is_undefined({address, width})} << lane;
    }
    warp.register_checker.set_undefined(warp, i.out[at], access.mask, lanes, true);
  }
}

// A vector may carry padding, so it is undefined only if all of it is.
u32 undefined_sources(const Warp& warp, I i) {
  u32 lanes = kAllLanes;
  for (size_t at = 1; at < i.in.size(); ++at)
    lanes &= warp.register_checker.undefined_lanes(i.in[at]);
  return lanes;
}

void finish_write(Access& access, I i, u32 changed, u32 undefined) {
  Warp& warp = access.warp;
  access.note_write(i.order, changed, undefined);
  if (i.order.acquire || i.order.release) warp.block->ordering.fence(warp, i.order);
  // This may be a signal. Let its readers run before whatever should have preceded it.
  if (i.order.strong && access.global_lanes != 0 && warp.grid->random() % 2 == 0) warp.yield();
}

template <class T>
void load(Warp& warp, I i, u32 mask) {
  Access access(warp, mask, i.space, i.in[0], i.offset, i.bytes, Use::read);
  if (const u32 lanes = access.note_read(i.order)) mark_undefined(access, i, lanes);
  if (i.order.strong) warp.poll(access.address[*Lanes(mask)]);
  if (i.order.acquire) warp.block->ordering.fence(warp, i.order);
  for (size_t at = 0; at < i.out.size(); ++at) {
    auto* to = warp.lanes<Stored<T>>(i.out[at]);
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): signed loads are sign-extended
    for (const u32 lane : Lanes(mask)) to[lane] = read_as<T>(access.host[lane] + at * sizeof(T));
  }
}

// A kernel parameter at a fixed, valid offset.
template <class T>
void load_parameter(Warp& warp, I i, u32 mask) {
  const u8* from = &warp.grid->launch.parameters[i.offset - kParamWindow];
  for (const Reg out : i.out) {
    Stored<T> values[kLanes];
    std::fill_n(values, kLanes, read_as<T>(from));
    blend(warp.lanes<Stored<T>>(out), values, mask);
    from += sizeof(T);
  }
}

template <class T>
void store(Warp& warp, I i, u32 mask) {
  Access access(warp, mask, i.space, i.in[0], i.offset, i.bytes, Use::write);
  if (i.order.strong && warp.grid->launch.checks)
    warp.grid->global_checker.before_strong_store(access);
  u32 changed = 0;
  for (size_t at = 1; at < i.in.size(); ++at) {
    const auto* from = warp.lanes<Stored<T>>(i.in[at]);
    for (const u32 lane : Lanes(mask)) {
      u8* to = access.host[lane] + (at - 1) * sizeof(T);
      const T value = from[lane];
      changed |= u32{read_as<T>(to) != value} << lane;
      std::memcpy(to, &value, sizeof value);
    }
  }
  finish_write(access, i, changed, undefined_sources(warp, i));
}

enum Atomic : u32 { kAdd, kMin, kMax, kAnd, kOr, kXor, kInc, kDec, kExchange, kCompareAndSwap };

u64 add_floats(Type type, u64 a, u64 b, bool flush) {
  if (is_packed(type)) {
    const Type half = element_of(type);
    return add_floats(half, a >> 16, b >> 16, false) << 16 | add_floats(half, a, b, false);
  }
  const auto tidy = [&](double x) { return flush ? flush_subnormal(x, type) : x; };
  const double x = tidy(to_double(a, type));
  const double y = tidy(to_double(b, type));
  return from_double(type == Type::f64 ? x + y : tidy(sticky_sum(x, y)), type);
}

u64 apply_atomic(I i, u64 old, u64 b, u64 c, bool global) {
  if (is_float(i.type)) return add_floats(i.type, old, b, global && i.type == Type::f32);
  old = extend(old, i.type);
  b = extend(b, i.type);
  const bool less = is_signed(i.type) ? static_cast<s64>(old) < static_cast<s64>(b) : old < b;
  switch (i.mode) {
    case kAdd: return old + b;
    case kMin: return less ? old : b;
    case kMax: return less ? b : old;
    case kAnd: return old & b;
    case kOr: return old | b;
    case kXor: return old ^ b;
    case kInc: return old >= b ? 0 : old + 1;
    case kDec: return old == 0 || old > b ? b : old - 1;
    case kExchange: return b;
    default: return old == b ? c : old;
  }
}

template <class T>
void atomic(Warp& warp, I i, u32 mask) {
  Access access(warp, mask, i.space, i.in[0], i.offset, i.bytes,
                i.mode == kExchange ? Use::exchange : Use::update);
  const u32 suspects = access.note_read(i.order);
  const u32 undefined = i.mode == kExchange ? 0 : suspects;
  if (undefined != 0) mark_undefined(access, i, undefined);
  // Lanes take their turns in no promised order.
  const int first = static_cast<int>(warp.grid->random() % kLanes);
  u32 changed = 0;
  for (const u32 turn : Lanes(std::rotr(mask, first))) {
    const u32 lane = (turn + first) % kLanes;
    const T old = read_as<T>(access.host[lane]);
    const T value = apply_atomic(i, old, warp.get(i.in[1], lane), warp.get(i.in.back(), lane),
                                 (access.global_lanes >> lane & 1) != 0);
    std::memcpy(access.host[lane], &value, sizeof value);
    changed |= u32{value != old} << lane;
    if (!i.out.empty()) warp.set(i.out[0], lane, old);
  }
  if (changed == 0 && !i.out.empty()) warp.poll(access.address[*Lanes(mask)]);
  finish_write(access, i, changed, undefined);
}

template <class Pick>
Execute for_size(u32 size, Pick pick) {
  return size == 1 ? pick(u8{}) : size == 2 ? pick(u16{}) : size == 4 ? pick(u32{}) : pick(u64{});
}

void note_store_width(Decoder& d) {
  const Instruction& i = d.instruction();
  Kernel& kernel = d.kernel();
  if (i.space == Space::shared || i.space == Space::generic) {
    kernel.shared_granule = std::min(kernel.shared_granule, i.bytes);
  }
  if (i.space == Space::global || i.space == Space::generic) {
    kernel.global_granule = std::min(kernel.global_granule, i.bytes);
  }
}

Execute decode_load(Decoder& d) {
  const Instruction& i = d.instruction();
  d.read_address(1);
  d.write(0, i.type);
  const u64 offset = i.offset - kParamWindow;
  const bool fixed = i.space == Space::param && d.operand(1).items[0].kind != Operand::Kind::reg &&
                     offset < kWindowBytes && offset + i.bytes <= d.kernel().parameter_bytes;
  const auto pick = [&]<class T>(T) -> Execute { return fixed ? load_parameter<T> : load<T>; };
  if (i.type == Type::s8) return pick(s8{});
  return i.type == Type::s16 ? pick(s16{}) : for_size(size_of(i.type), pick);
}

Execute decode_atomic(Decoder& d) {
  Instruction& i = d.instruction();
  i.order.strong = true;
  i.mode = d.require({"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"});
  d.ignore({"noftz"});
  if (i.bytes != size_of(i.type) || i.bytes > 8 || (is_float(i.type) && i.mode != kAdd)) {
    d.unsupported();
  }
  const size_t address = d.opcode() == "atom" ? 1 : 0;
  if (address == 1) d.write(0, i.type);
  d.read_address(address);
  d.read(address + 1, i.type);
  if (i.mode == kCompareAndSwap) d.read(address + 2, i.type);
  return for_size(i.bytes, []<class T>(T) -> Execute { return atomic<T>; });
}

}  // namespace

Execute decode_memory(Decoder& d) {
  const std::string_view op = d.opcode();
  Instruction& i = d.instruction();
  const bool is_load = op == "ld" || op == "ldu";
  const bool is_hint = op == "prefetch" || op == "prefetchu" || op == "createpolicy";
  if (!is_load && !is_hint && op != "st" && op != "atom" && op != "red") return nullptr;
  i.unit = Unit::memory;
  i.space = d.take_space();
  while (!d.take_prefixed("L1").empty() || !d.take_prefixed("L2").empty()) continue;
  if (is_hint) {
    d.ignore({"tensormap", "fractional", "b64"});
    return [](Warp&, I, u32) {};
  }
  d.ignore({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  i.order = d.take_order();
  i.order.read_only = d.take("nc");
  i.type = d.take_type();
  i.bytes = size_of(i.type) << (1 + d.choose({"v2", "v4", "v8"}));
  if (is_load) return decode_load(d);
  note_store_width(d);
  if (op != "st") return decode_atomic(d);
  d.read_address(0);
  d.read(1, i.type);
  return for_size(size_of(i.type), []<class T>(T) -> Execute { return store<T>; });
}

}  // namespace gpusim
