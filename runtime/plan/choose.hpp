// Planning's first step. It is pure: evidence goes in, and a candidate comes out with the reasons.
#pragma once

#include <string>
#include <vector>

#include "runtime/plan/analysis.hpp"
#include "runtime/tables/results.hpp"
#include "runtime/tables/tables.hpp"

namespace accy {

enum class SelectedBy { pin, tuned, table, nearest, model, last_resort };
std::string_view to_string(SelectedBy selected_by);

struct Choice {
  std::string kernel = "none";  // "none" if there is nothing to write
  SelectedBy selected_by = SelectedBy::model;
  std::vector<std::string> reasons{};  // what each source said, in the order of choice
};

struct Pin {
  std::string kernel;
  std::string origin;  // such as "ACCY_PIN"
};

// What is known of one key, and of those within the cut-off.
struct Evidence {
  std::vector<NearResult> measured{};
  Conditions conditions{};  // under which a result is current
  std::vector<Row> rows{};  // the table that wins first
  // Of the same CPU with other counts of threads. They are never exact, and spare no tuning.
  std::vector<Row> other_threads{};

  bool is_current(const NearResult& near) const { return near.result->conditions == conditions; }
  // Whether results may be among it, which come and go as this machine is tuned.
  bool may_change() const { return !measured.empty() || !other_threads.empty(); }
};

// Refuses an unknown or unfit pin, listing what fits.
Choice choose_pinned(const Analysis& analysis, const Pin& pin);

// The first that fits in the order of `nominal`, which is Analysis::normalized.
Choice choose_deterministic(const Analysis& analysis, const Analysis& nominal);

// A current result, else a table's row, else a stale result, else the nearest of any of those if it
// outweighs the model, else the model. At least one candidate must fit.
Choice choose(const Analysis& analysis, const Evidence& evidence);

// The kernel of the nearest usable row: the only one that the rows can make `choose` take, whatever
// the model predicts. With no such row, the model's choice.
std::string nearest_kernel(const Analysis& analysis, std::vector<Row> rows);

// Another key's winner has not beaten a kernel that did not run there, as when it did not fit.
bool speaks_for(const Analysis& analysis, const TuningResult& result);

// Rules out the kernels that a tuning of this key, or of one near it, found wrong. If that tuning
// is stale and of another key, a current result in which the kernel was right overrides it.
void rule_out_rejected(Analysis& analysis, const Evidence& evidence);

// Whether the key lacks a tuning: within the cut-off is neither a current result nor a usable row.
// Another key's result does not count if it did not time this key's predicted best, or if a stale
// result of this key rejected a kernel, which deserves another try.
bool is_miss(const Analysis& analysis, const Evidence& evidence);

}  // namespace accy
