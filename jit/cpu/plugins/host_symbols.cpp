#include "jit/cpu/plugins/host_symbols.hpp"

// clang-format off
#define ACCY_MATH(X, name) X(name) X(name##f)
#define ACCY_COMMON_SYMBOLS(X)                                                                     \
  X(memcpy) X(memmove) X(memset) X(memcmp) X(bcmp) X(memchr)                                       \
  ACCY_MATH(X, exp) ACCY_MATH(X, exp2) ACCY_MATH(X, exp10) ACCY_MATH(X, expm1)                     \
  ACCY_MATH(X, log) ACCY_MATH(X, log2) ACCY_MATH(X, log10) ACCY_MATH(X, log1p)                     \
  ACCY_MATH(X, pow) ACCY_MATH(X, sqrt) ACCY_MATH(X, cbrt) ACCY_MATH(X, hypot)                      \
  ACCY_MATH(X, sin) ACCY_MATH(X, cos) ACCY_MATH(X, tan) ACCY_MATH(X, sincos)                       \
  ACCY_MATH(X, asin) ACCY_MATH(X, acos) ACCY_MATH(X, atan) ACCY_MATH(X, atan2)                     \
  ACCY_MATH(X, sinh) ACCY_MATH(X, cosh) ACCY_MATH(X, tanh)                                         \
  ACCY_MATH(X, asinh) ACCY_MATH(X, acosh) ACCY_MATH(X, atanh)                                      \
  ACCY_MATH(X, erf) ACCY_MATH(X, erfc)                                                             \
  ACCY_MATH(X, fma) ACCY_MATH(X, fmin) ACCY_MATH(X, fmax) ACCY_MATH(X, fdim)                       \
  ACCY_MATH(X, fmod) ACCY_MATH(X, remainder)                                                       \
  ACCY_MATH(X, floor) ACCY_MATH(X, ceil) ACCY_MATH(X, trunc) ACCY_MATH(X, round)                   \
  ACCY_MATH(X, roundeven) ACCY_MATH(X, rint) ACCY_MATH(X, nearbyint)                               \
  ACCY_MATH(X, lround) ACCY_MATH(X, llround) ACCY_MATH(X, lrint) ACCY_MATH(X, llrint)              \
  ACCY_MATH(X, ldexp) ACCY_MATH(X, scalbn) ACCY_MATH(X, frexp) ACCY_MATH(X, modf)                  \
  ACCY_MATH(X, nextafter)                                                                          \
  X(__powisf2) X(__powidf2)                                                                        \
  X(__divti3) X(__udivti3) X(__modti3) X(__umodti3)                                                \
  X(__floattisf) X(__floattidf) X(__floatuntisf) X(__floatuntidf)                                  \
  X(__fixsfti) X(__fixdfti) X(__fixunssfti) X(__fixunsdfti)

#ifdef __x86_64__
// _Float16 on processors without F16C, and from double on all but the newest.
#define ACCY_SYMBOLS(X) ACCY_COMMON_SYMBOLS(X) X(__extendhfsf2) X(__truncsfhf2) X(__truncdfhf2)
#else
#define ACCY_SYMBOLS(X) ACCY_COMMON_SYMBOLS(X)
#endif
// clang-format on

// Only the addresses are wanted, so each is declared under another name and one signature.
#define ACCY_DECLARE(name) extern "C" void host_##name() asm(#name);
#define ACCY_ENTRY(name) {#name, host_##name},

ACCY_SYMBOLS(ACCY_DECLARE)

std::span<const accy::jit_cpu::HostSymbol> accy::jit_cpu::host_symbols() {
  static constexpr HostSymbol kSymbols[] = {ACCY_SYMBOLS(ACCY_ENTRY)};
  return kSymbols;
}
