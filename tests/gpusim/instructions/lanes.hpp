// Two ways to run a pure function on a warp. `lanewise` is a loop that the compiler vectorises, for
// common instructions. `scalar` calls a function per lane, and costs no compile time per type.
#pragma once

#include <cstring>
#include <type_traits>

#include "tests/gpusim/machine/decoder.hpp"
#include "tests/gpusim/machine/machine.hpp"

namespace gpusim {

// How a register holds a T.
template <class T>
using Stored = std::conditional_t<(sizeof(T) < 4), u32, T>;

inline constexpr u32 predicate(bool value) { return value ? kAllLanes : 0; }

template <class T>
[[gnu::noinline]] void blend(T* __restrict to, const T* __restrict from, u32 mask) {
  for (u32 lane = 0; lane < kLanes; ++lane) {
    to[lane] = (mask & kLaneBits[lane]) != 0 ? from[lane] : to[lane];
  }
}

namespace detail {
template <class F, class R, class... A, size_t... kIndex>
[[gnu::always_inline]] inline void apply(Warp& warp, const Instruction& instruction, u32 mask,
                                         R (F::*)(A...) const, std::index_sequence<kIndex...>) {
  using Bits = std::conditional_t<sizeof(R) == 8, u64, u32>;
  alignas(32) Stored<R> partial[kLanes];
  auto* to = mask == kAllLanes ? warp.lanes<Stored<R>>(instruction.out[0]) : partial;
  const u8* from[] = {warp.lanes<u8>(instruction.in[kIndex])...};
  // The result may be one of the sources, but no lane reads another's value.
#pragma GCC ivdep
#pragma GCC unroll 4
  for (u32 lane = 0; lane < kLanes; ++lane) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): narrow signed results are sign-extended
    to[lane] = F{}(static_cast<A>(reinterpret_cast<const Stored<A>*>(from[kIndex])[lane])...);
  }
  if (mask != kAllLanes) {
    blend(warp.lanes<Bits>(instruction.out[0]), reinterpret_cast<const Bits*>(partial), mask);
  }
}

template <class F, class R, class... A>
constexpr auto indices_of(R (F::*)(A...) const) {
  return std::index_sequence_for<A...>();
}
}  // namespace detail

// Runs on inactive lanes too, so the function must be safe for any input.
template <auto kFunction>
void lanewise(Warp& warp, const Instruction& instruction, u32 mask) {
  constexpr auto kCall = &decltype(kFunction)::operator();
  detail::apply(warp, instruction, mask, kCall, detail::indices_of(kCall));
}

template <class To, class From>
inline constexpr Execute resize = lanewise<[](From a) { return static_cast<To>(a); }>;

inline void run_scalar(Warp& warp, const Instruction& instruction, u32 mask) {
  for (const u32 lane : Lanes(mask)) {
    u64 in[4] = {};
    for (size_t i = 0; i < instruction.in.size(); ++i) in[i] = warp.get(instruction.in[i], lane);
    warp.set(instruction.out[0], lane,
             instruction.lane_function(instruction, in[0], in[1], in[2], in[3]));
  }
}

inline Execute scalar(Decoder& d, LaneFunction function) {
  d.instruction().lane_function = function;
  return run_scalar;
}

inline u32 bits_of(Type type) { return 8 * size_of(type); }
inline u64 low_bits(u64 count) { return count >= 64 ? ~u64{0} : (u64{1} << count) - 1; }

// The value of an integer register as `type`, extended to 64 bits.
inline u64 extend(u64 value, Type type) {
  const u32 unused = 64 - bits_of(type);
  value <<= unused;
  return is_signed(type) ? static_cast<s64>(value) >> unused : value >> unused;
}

// Calls `pick` with a value of the C++ type for an integer type of 16 bits or more.
template <class Pick>
Execute for_integer(Type type, Pick pick) {
  if (size_of(type) == 2) return is_signed(type) ? pick(s16{}) : pick(u16{});
  if (size_of(type) == 4) return is_signed(type) ? pick(s32{}) : pick(u32{});
  return is_signed(type) ? pick(s64{}) : pick(u64{});
}

// The same for operations whose low bits depend on neither the sign nor the high bits.
template <class Pick>
Execute for_width(Type type, Pick pick) {
  return size_of(type) == 8 ? pick(u64{}) : pick(u32{});
}

// Decodes the operands of setp and set, around a comparison that yields a predicate.
Execute finish_comparison(Decoder& d, Execute compare, Type result, Type source);

}  // namespace gpusim
