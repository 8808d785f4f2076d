#include "runtime/selection.hpp"

#include <algorithm>

namespace accy {
namespace {

// Why a name from outside the catalog cannot be used; empty if it can.
std::string objection(const Analysis& analysis, const std::string& kernel) {
  const Candidate* candidate = analysis.find(kernel);
  if (candidate == nullptr) return "is unknown";
  return candidate->unfit.empty() ? "" : "does not fit: " + candidate->unfit;
}

bool try_record(const Analysis& analysis, const Record& record, SelectedBy selected_by,
                std::string_view source, Choice& choice) {
  if (const std::string why = objection(analysis, record.kernel); !why.empty()) {
    choice.reasons.push_back(
        formatted("{} is skipped: its kernel {} {}", source, in_quotes(record.kernel), why));
    return false;
  }
  choice.kernel = record.kernel;
  choice.selected_by = selected_by;
  choice.reasons.push_back(formatted("{} names {}: {} against the runner-up's {}", source,
                                     record.kernel, duration_text(double(record.winner_ns)),
                                     duration_text(double(record.runner_up_ns))));
  return true;
}

}  // namespace

Choice choose_pinned(const Analysis& analysis, const Pin& pin) {
  if (const std::string why = objection(analysis, pin.kernel); !why.empty()) {
    std::vector<std::string> fitting;
    for (const Candidate* candidate : analysis.ranked()) fitting.push_back(candidate->name);
    refuse("the kernel {} pinned by {} {}; these fit: {}", in_quotes(pin.kernel), pin.origin, why,
           joined(fitting));
  }
  return {pin.kernel, SelectedBy::pin, {formatted("{} pins {}", pin.origin, pin.kernel)}};
}

Choice choose(const Analysis& analysis, const Evidence& evidence) {
  Choice choice;
  const Record* measured =
      evidence.measured && evidence.measured->winner ? &*evidence.measured->winner : nullptr;
  if (evidence.measured_is_current) {
    if (measured == nullptr) {
      choice.reasons.emplace_back("tuning on this machine found no clear winner");
    } else if (try_record(analysis, *measured, SelectedBy::tuned, "tuning on this machine",
                          choice)) {
      return choice;
    }
  }
  for (const Row& row : evidence.rows) {
    const std::string source = "the row of table " + in_quotes(row.origin);
    if (try_record(analysis, row.record, SelectedBy::table, source, choice)) return choice;
  }
  if (measured != nullptr && !evidence.measured_is_current &&
      try_record(analysis, *measured, SelectedBy::table,
                 "tuning with another driver, compiler or set of candidates", choice)) {
    return choice;
  }
  choice.kernel = analysis.favourite().name;
  choice.reasons.push_back(formatted("the model predicts the least time for {}", choice.kernel));
  return choice;
}

bool is_miss(const Analysis& analysis, const Evidence& evidence) {
  return !evidence.measured_is_current && std::ranges::none_of(evidence.rows, [&](const Row& row) {
    return objection(analysis, row.record.kernel).empty();
  });
}

}  // namespace accy
