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

  bool is_current(const NearResult& near) const { return near.result->conditions == conditions; }
};

// Refuses an unknown or unfit pin, listing what fits.
Choice choose_pinned(const Analysis& analysis, const Pin& pin);

// The first that fits in the order of `nominal`, which is Analysis::normalized.
Choice choose_deterministic(const Analysis& analysis, const Analysis& nominal);

// A current result, else a table's row, else a stale result, else the nearest of any of those, else
// the model. At least one candidate must fit.
Choice choose(const Analysis& analysis, const Evidence& evidence);

// Nearby problems share a tuning, and so its rejections. A stale one of another key has lapsed once
// a current result has verified that kernel.
void rule_out_rejected(Analysis& analysis, const Evidence& evidence);

// Whether the key lacks a tuning: within the cut-off is neither a current result nor a usable row.
// A result of another key does not count if it did not try this one's predicted best, or if this
// one has a stale rejection to reconsider.
bool is_miss(const Analysis& analysis, const Evidence& evidence);

}  // namespace accy
