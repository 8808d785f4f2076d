#pragma once

#include <atomic>
#include <string>

#include "runtime/tuning/selftest.hpp"

namespace accy::gpu_kit {

// Prints a test's verdicts as they come, from any thread, and counts them.
class Tally {
 public:
  // So that the log shows which kernel hung.
  static void announce(const std::string& kernel, const Signature& call);
  void add(const Verdict& verdict);
  // `fault` is empty if there is none.
  void add(const std::string& subject, const std::string& fault);

  // Prints the counts. A test passes if it has a verdict, and no failure.
  bool finish() const;

 private:
  std::atomic<int> passed_ = 0;
  std::atomic<int> failed_ = 0;
  std::atomic<int> skipped_ = 0;
};

}  // namespace accy::gpu_kit
