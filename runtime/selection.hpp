// The order of choice. It is pure: what is known goes in, and a kernel's name comes out.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/analysis.hpp"
#include "runtime/explanation.hpp"
#include "runtime/tuning/results.hpp"

namespace accy {

struct Pin {
  std::string kernel;
  std::string origin;  // such as "ACCY_PIN"
};

struct Row {
  Record record;
  std::string origin;  // the table's file
};

// What is known of one key.
struct Evidence {
  std::optional<TuningResult> measured{};
  bool measured_is_current = false;
  std::vector<Row> rows{};  // the table that wins first
};

// Refuses an unknown or unfit pin, listing what fits.
Choice choose_pinned(const Analysis& analysis, const Pin& pin);

// A current result, else a table's row, else a stale result, else the model. At least one
// candidate must fit.
Choice choose(const Analysis& analysis, const Evidence& evidence);

// Whether the key is worth tuning: it has neither a current result nor a usable row.
bool is_miss(const Analysis& analysis, const Evidence& evidence);

}  // namespace accy
