#include "tools/gpu-kit/tests/tally.hpp"

#include "tools/gpu-kit/common.hpp"

namespace accy::gpu_kit {

void Tally::announce(const std::string& kernel, const Signature& call) {
  print_line(formatted("running  {} on {}", kernel, to_string(call)));
}

void Tally::add(const Verdict& verdict) {
  if (verdict.passed > 0 || !verdict.failure.empty()) return add(verdict.kernel, verdict.failure);
  ++skipped_;
  print_line(formatted("skipped  {}: {}", verdict.kernel, verdict.unfit));
}

void Tally::add(const std::string& subject, const std::string& fault) {
  ++(fault.empty() ? passed_ : failed_);
  print_line(fault.empty() ? formatted("passed   {}", subject)
                           : formatted("failed   {}: {}", subject, fault));
}

bool Tally::finish() const {
  print_line(formatted("{} passed, {} failed, {} skipped", passed_.load(), failed_.load(),
                       skipped_.load()));
  return failed_ == 0 && passed_ + skipped_ > 0;
}

}  // namespace accy::gpu_kit
