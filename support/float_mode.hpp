// An application may change rounding or flush subnormals to zero, and results must not depend on
// it.
#pragma once

#include <cstdint>

namespace accy {

// While it lives, this thread rounds to nearest, keeps subnormals and traps nothing. If the thread
// is in that mode already, the cost is one read of the control register.
class DefaultFloatMode {
 public:
  DefaultFloatMode() : saved_(read()) {
    if (differs()) write(kDefault);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() {
    if (differs()) write(saved_);
  }

 private:
#if defined(__x86_64__)
  using Word = std::uint32_t;
  static constexpr Word kDefault = 0x1f80;
  static constexpr Word kStatusBits = 0x3f;
  static Word read() {
    Word word = 0;
    asm volatile("stmxcsr %0" : "=m"(word));
    return word;
  }
  static void write(Word word) { asm volatile("ldmxcsr %0" : : "m"(word) : "memory"); }
#elif defined(__aarch64__)
  using Word = std::uint64_t;
  static constexpr Word kDefault = 0;
  static constexpr Word kStatusBits = 0;
  static Word read() {
    Word word = 0;
    asm volatile("mrs %0, fpcr" : "=r"(word));
    return word;
  }
  static void write(Word word) { asm volatile("msr fpcr, %0" : : "r"(word) : "memory"); }
#else
#error "accy runs on x86-64 and aarch64"
#endif

  bool differs() const { return (saved_ & ~kStatusBits) != kDefault; }

  Word saved_;
};

}  // namespace accy
