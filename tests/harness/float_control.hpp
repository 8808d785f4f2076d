// The thread's floating-point control register, as an application might set it.
#pragma once

#include <cstdint>

namespace accy::test {

#ifdef __x86_64__
inline constexpr std::uint64_t kFlushToZero = 0x9fc0;  // inputs and results
inline constexpr std::uint64_t kRoundDown = 0x3f80;
inline constexpr std::uint64_t kTrapInvalid = 0x1f00;

inline std::uint64_t float_control() { return __builtin_ia32_stmxcsr(); }
inline void set_float_control(std::uint64_t mode) { __builtin_ia32_ldmxcsr(mode); }
#else
inline constexpr std::uint64_t kFlushToZero = 1 << 24;
inline constexpr std::uint64_t kRoundDown = 2 << 22;
inline constexpr std::uint64_t kTrapInvalid = 1 << 8;  // most cores ignore it

inline std::uint64_t float_control() {
  std::uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
inline void set_float_control(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#endif

}  // namespace accy::test
