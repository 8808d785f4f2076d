// Every candidate against its family's reference, on seeded random calls.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "runtime/tuning/check.hpp"

namespace accy {

struct Verdict {
  std::string kernel;
  int passed = 0;
  std::string failure{};  // the first, with the call that showed it
  std::string unfit{};    // if it never ran: why it did not fit the calls drawn
};

struct SelftestOptions {
  int runs = 3;  // for each candidate; 0 only lists them
  std::uint64_t seed = 1;
  std::string kernel{};  // only those whose names have this in them
  bool exact = false;    // only the one with that very name
  int repeats = 1;       // of each call, against one reference, so that a race has more chances
  // To test on larger calls: each candidate skips this many calls that fit it, and then prefers
  // those that are predicted to take as long as the longest that it skipped.
  int pass_over = 0;
  std::string without{};  // none of those whose names have this in them

  // For a caller that must have something to show if a kernel hangs, or the device is lost.
  std::function<void(const std::string& kernel, const Signature& call)> before_call{};
  // Once for each candidate, as soon as its verdict is final.
  std::function<void(const Verdict&)> on_verdict{};
};

// One verdict for each of the device's candidates. The calls vary in types, shapes, strides and
// alignment, and some work in place.
std::vector<Verdict> selftest(Context& context, const Family& family, const Target& target,
                              const SelftestOptions& options);

// One call with each of these kernels.
std::vector<Verdict> test_call(Context& context, const Signature& signature, const Target& target,
                               const std::vector<std::string>& kernels, std::uint64_t seed,
                               int repeats = 1);

}  // namespace accy
