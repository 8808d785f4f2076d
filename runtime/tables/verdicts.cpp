#include "runtime/tables/verdicts.hpp"

namespace accy {
namespace {

// A note is two lines: the code's stamp, and then this or the fault.
constexpr std::string_view kPassed = "passed";

std::string verdict_note(const std::string& subject) { return subject + ".verdict"; }

}  // namespace

std::optional<CheckVerdict> CheckVerdicts::find(const std::string& subject) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = known_.find(subject); found != known_.end()) return found->second;
  }
  const std::string note = store_.read_note(verdict_note(subject)).value_or("");
  const std::vector<std::string_view> lines = split(note, '\n');
  if (lines.size() != 3 || trimmed(lines[1]).empty()) return std::nullopt;
  const std::string_view outcome = trimmed(lines[1]);
  const CheckVerdict verdict{std::string(trimmed(lines[0])),
                             std::string(outcome == kPassed ? "" : outcome)};
  const std::lock_guard lock(mutex_);
  return known_.emplace(subject, verdict).first->second;
}

void CheckVerdicts::save(const std::string& subject, const CheckVerdict& verdict) {
  const std::string_view outcome = verdict.fault.empty() ? kPassed : verdict.fault;
  store_.write_note(verdict_note(subject), formatted("{}\n{}\n", verdict.code, outcome));
  const std::lock_guard lock(mutex_);
  known_.insert_or_assign(subject, verdict);
}

void CheckVerdicts::confirm(const std::string& subject) {
  const std::lock_guard lock(mutex_);
  known_.at(subject).confirmed = true;
}

}  // namespace accy
