#include "runtime/plan/choose.hpp"

#include <algorithm>
#include <set>

#include "runtime/tables/nearest.hpp"

namespace accy {
namespace {

// Why a name from outside the catalog cannot be used; empty if it can.
std::string objection(const Analysis& analysis, const std::string& kernel) {
  const Candidate* candidate = analysis.find(kernel);
  if (candidate == nullptr) return "is unknown";
  return candidate->unfit.empty() ? "" : "does not fit: " + candidate->unfit;
}

bool is_exact(const Analysis& analysis, const Row& row) {
  return row.extents == analysis.key().extents;
}

std::string objection(const Analysis& analysis, const Row& row) {
  std::string why = objection(analysis, row.record.kernel);
  if (!why.empty() || is_exact(analysis, row) || !analysis.find(row.record.kernel)->external) {
    return why;
  }
  return "is external, so it runs only where it was tested";
}

bool try_row(const Analysis& analysis, const Row& row, SelectedBy selected_by, Choice& choice) {
  const Record& record = row.record;
  const std::string source = is_exact(analysis, row)
                                 ? row.origin
                                 : formatted("{} for {}, at distance {:.2f},", row.origin,
                                             Dims(row.extents), row.distance);
  if (const std::string why = objection(analysis, row); !why.empty()) {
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

// Another key's winner has not beaten a kernel that did not run there, as when it did not fit.
bool speaks_for(const Analysis& analysis, const TuningResult& result) {
  if (result.key == analysis.key()) return true;
  const std::string& best = analysis.predicted_best().name;
  return result.rejected.contains(best) ||
         std::ranges::find(result.timings, best, &Timing::kernel) != result.timings.end();
}

// The winners of the current results, or of the stale ones.
std::vector<Row> winners(const Analysis& analysis, const Evidence& evidence, bool current) {
  const char* origin = current ? "tuning on this machine"
                               : "tuning with another driver, compiler or set of candidates";
  std::vector<Row> rows;
  for (const NearResult& near : evidence.measured) {
    if (near.result->winner && evidence.is_current(near) == current &&
        speaks_for(analysis, *near.result)) {
      rows.push_back({*near.result->winner, origin, near.result->key.extents, near.distance});
    }
  }
  return rows;
}

bool try_exact(const Analysis& analysis, const std::vector<Row>& rows, SelectedBy selected_by,
               std::string_view if_none, Choice& choice) {
  const std::size_t said = choice.reasons.size();
  for (const Row& row : rows) {
    if (is_exact(analysis, row) && try_row(analysis, row, selected_by, choice)) return true;
  }
  if (choice.reasons.size() == said) choice.reasons.emplace_back(if_none);
  return false;
}

// Of rows equally near, the first.
bool try_nearest(const Analysis& analysis, std::vector<Row> rows, Choice& choice) {
  std::erase_if(rows, [&](const Row& row) { return is_exact(analysis, row); });
  std::ranges::stable_sort(rows, {}, &Row::distance);
  std::set<std::string_view> tried;
  for (const Row& row : rows) {
    if (!tried.insert(row.record.kernel).second) continue;
    if (try_row(analysis, row, SelectedBy::nearest, choice)) return true;
  }
  if (rows.empty()) {
    choice.reasons.push_back(formatted("no row is within a distance of {}", kNearestCutOff));
  }
  return false;
}

}  // namespace

std::string_view to_string(SelectedBy selected_by) {
  constexpr std::string_view kNames[] = {"pin",     "tuned", "table",
                                         "nearest", "model", "last_resort"};
  return kNames[static_cast<int>(selected_by)];
}

Choice choose_pinned(const Analysis& analysis, const Pin& pin) {
  if (const std::string why = objection(analysis, pin.kernel); !why.empty()) {
    std::vector<std::string> fitting;
    for (const Candidate* candidate : analysis.ranked()) fitting.push_back(candidate->name);
    refuse("the kernel {} pinned by {} {}; these fit: {}", in_quotes(pin.kernel), pin.origin, why,
           joined(fitting));
  }
  return {pin.kernel, SelectedBy::pin, {formatted("{} pins {}", pin.origin, pin.kernel)}};
}

Choice choose_deterministic(const Analysis& analysis, const Analysis& nominal) {
  const std::vector<const Candidate*> ranked = nominal.ranked();
  const auto best = std::ranges::find_if(
      ranked, [&](const Candidate* each) { return analysis.find(each->name)->unfit.empty(); });
  return {(*best)->name,
          SelectedBy::model,
          {"deterministic ignores tables and tuning, and asks the model about a nominal device"}};
}

Choice choose(const Analysis& analysis, const Evidence& evidence) {
  Choice choice;
  choice.reasons.reserve(8);
  choice.reasons.emplace_back("nothing is pinned");
  const bool tied = std::ranges::any_of(evidence.measured, [&](const NearResult& near) {
    return near.result->key == analysis.key() && evidence.is_current(near) && !near.result->winner;
  });
  std::vector<Row> tuned = winners(analysis, evidence, true);
  if (try_exact(analysis, tuned, SelectedBy::tuned,
                tied ? "tuning on this machine found no clear winner"
                     : "this machine has no current result for the key",
                choice)) {
    return choice;
  }

  std::vector<Row> rows = evidence.rows;
  for (Row& stale : winners(analysis, evidence, false)) rows.push_back(std::move(stale));
  if (try_exact(analysis, rows, SelectedBy::table, "no table has a row for the key", choice)) {
    return choice;
  }

  const auto is_silent = [&](const NearResult& near) {
    return !speaks_for(analysis, *near.result);
  };
  if (std::ranges::any_of(evidence.measured, is_silent)) {
    choice.reasons.push_back(formatted("results nearby are skipped if they did not try {}",
                                       analysis.predicted_best().name));
  }

  // A tie at the key itself says more than a winner elsewhere.
  tuned.insert(tuned.end(), rows.begin(), rows.end());
  if (!tied && try_nearest(analysis, std::move(tuned), choice)) return choice;

  const Candidate& best = analysis.predicted_best();
  choice.kernel = best.name;
  for (const Candidate& candidate : analysis.candidates()) {
    if (!candidate.external || !candidate.unfit.empty() ||
        candidate.predicted_ns > best.predicted_ns)
      continue;
    choice.reasons.push_back(formatted(
        "{} is external, so only a pin, the tuner or an exact row chooses it", candidate.name));
  }
  choice.reasons.push_back(formatted("the model predicts the least time for {}", choice.kernel));
  return choice;
}

void rule_out_rejected(Analysis& analysis, const Evidence& evidence) {
  std::set<std::string_view> verified;
  for (const NearResult& near : evidence.measured) {
    if (!evidence.is_current(near)) continue;
    for (const Timing& timing : near.result->timings) verified.insert(timing.kernel);
  }
  for (const NearResult& near : evidence.measured) {
    const bool may_lapse = !evidence.is_current(near) && near.result->key != analysis.key();
    for (const auto& [kernel, fault] : near.result->rejected) {
      if (may_lapse && verified.contains(kernel)) continue;
      if (kernel == analysis.candidates().back().name) continue;
      analysis.rule_out(kernel, "in tuning, " + fault);
    }
  }
}

bool is_miss(const Analysis& analysis, const Evidence& evidence) {
  const auto is_current = [&](const NearResult& near) { return evidence.is_current(near); };
  const auto is_own_stale_rejection = [&](const NearResult& near) {
    return near.result->key == analysis.key() && !is_current(near) &&
           !near.result->rejected.empty();
  };
  const auto covers = [&](const NearResult& near) {
    return is_current(near) && speaks_for(analysis, *near.result);
  };
  return (std::ranges::none_of(evidence.measured, covers) ||
          std::ranges::any_of(evidence.measured, is_own_stale_rejection)) &&
         std::ranges::none_of(evidence.rows,
                              [&](const Row& row) { return objection(analysis, row).empty(); });
}

}  // namespace accy
