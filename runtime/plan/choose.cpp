#include "runtime/plan/choose.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "jit/cpu/architecture.hpp"
#include "runtime/plan/other_sizes.hpp"
#include "runtime/tables/nearest.hpp"

namespace accy {
namespace {

// Without the model's order at a row's sizes, its lead may be over a kernel that nobody would run.
constexpr double kMostBlindError = 1.5;
// A row that promises less than this over the model's choice may be noise.
constexpr double kLeastGainOfARow = 1.03;

// Why a name from outside the catalog cannot be used; empty if it can.
std::string objection(const Analysis& analysis, const std::string& kernel) {
  const Candidate* candidate = analysis.find(kernel);
  if (candidate == nullptr) return "is unknown";
  return candidate->unfit.empty() ? "" : "does not fit: " + candidate->unfit;
}

bool is_exact(const Analysis& analysis, const Row& row) {
  return row.threads == 0 && row.extents == analysis.key().extents;
}

std::string objection(const Analysis& analysis, const Row& row) {
  std::string why = objection(analysis, row.record.kernel);
  if (!why.empty() || is_exact(analysis, row) || !analysis.find(row.record.kernel)->external) {
    return why;
  }
  return "is external, so it runs only where it was tested";
}

// Says what the row names, or why it is of no use.
bool consult(const Analysis& analysis, const Row& row, std::vector<std::string>& reasons) {
  const Record& record = row.record;
  const std::string threads =
      row.threads == 0 ? ""
                       : formatted(" on {} thread{}", row.threads, row.threads == 1 ? "" : "s");
  const std::string source = is_exact(analysis, row)
                                 ? row.origin
                                 : formatted("{} for {}{}, at distance {:.2f},", row.origin,
                                             Dims(row.extents), threads, row.distance);
  if (const std::string why = objection(analysis, row); !why.empty()) {
    reasons.push_back(
        formatted("{} is skipped: its kernel {} {}", source, in_quotes(record.kernel), why));
    return false;
  }
  reasons.push_back(formatted("{} names {}: {} against the runner-up's {}", source, record.kernel,
                              duration_text(double(record.winner_ns)),
                              duration_text(double(record.runner_up_ns))));
  return true;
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
    if (!is_exact(analysis, row) || !consult(analysis, row, choice.reasons)) continue;
    choice.kernel = row.record.kernel;
    choice.selected_by = selected_by;
    return true;
  }
  if (choice.reasons.size() == said) choice.reasons.emplace_back(if_none);
  return false;
}

// The nearest that is of use. Of rows equally near, the first.
std::optional<Row> nearest_row(const Analysis& analysis, std::vector<Row> rows,
                               std::vector<std::string>& reasons) {
  std::ranges::stable_sort(rows, {}, &Row::distance);
  std::set<std::string_view> tried;
  for (const Row& row : rows) {
    if (tried.insert(row.record.kernel).second && consult(analysis, row, reasons)) return row;
  }
  return std::nullopt;
}

// The model sees what a row cannot, such as a tile that a few more rows leave half empty. A row
// sees where the model is wrong. So a row counts only as far as it refutes the model at its own
// sizes: that error, which fades with the distance, is taken to hold here too.
bool outweighs_model(const Analysis& analysis, const Row& row, std::vector<std::string>& reasons) {
  const auto verdict = [&](bool taken, const std::string& why) {
    reasons.push_back(formatted("it is {}: {}", taken ? "taken" : "passed over", why));
    return taken;
  };
  const Candidate& named = *analysis.find(row.record.kernel);
  const Candidate& best = analysis.predicted_best();
  if (&named == &best) return verdict(true, "the model agrees");

  const double preference = named.predicted_ns / best.predicted_ns;
  const double needed = std::pow(kLeastGainOfARow * preference, 1 + row.distance);
  const auto weigh = [&](double error, std::string_view finding) {
    return verdict(error > needed,
                   formatted("the model prefers {} here by {:.2f}x, which at that distance takes "
                             "an error of {:.2f}x; {} {:.2f}x",
                             best.name, preference, needed, finding, error));
  };
  // What the model ranked above the winner was no faster than the runner-up; see clear_winner.
  const double lead =
      std::max(1.0, double(row.record.runner_up_ns) / std::max(1.0, double(row.record.winner_ns)));
  // Any more of an error is of the row's sizes alone. Often this saves asking the model.
  const double most_error = lead * preference;
  if (most_error <= needed) return weigh(most_error, "the row's lead shows at most");

  const DeviceInfo& device = analysis.device();
  const std::map<std::string, double> there =
      predictions_at(analysis, row.extents,
                     row.threads == 0 ? device : jit_cpu::with_threads(device, row.threads));
  if (!there.contains(named.name)) {
    return weigh(std::min(lead, kMostBlindError),
                 "it cannot be asked about the row's sizes, so the row's lead counts as");
  }
  if (!there.contains(best.name)) {
    return verdict(false, formatted("{} does not fit its sizes, so it never lost", best.name));
  }
  if (there.at(named.name) < there.at(best.name)) {
    return verdict(false,
                   formatted("the model too prefers {} there, but {} here", named.name, best.name));
  }
  return weigh(lead * there.at(named.name) / there.at(best.name), "the row shows");
}

bool try_nearest(const Analysis& analysis, std::vector<Row> rows, const Evidence& evidence,
                 Choice& choice) {
  std::erase_if(rows, [&](const Row& row) { return is_exact(analysis, row); });
  if (rows.empty() && evidence.other_threads.empty()) {
    choice.reasons.push_back(formatted("no row is within a distance of {}", kNearestCutOff));
  }
  std::optional<Row> row = nearest_row(analysis, std::move(rows), choice.reasons);
  if (!row) row = nearest_row(analysis, evidence.other_threads, choice.reasons);
  if (!row || !outweighs_model(analysis, *row, choice.reasons)) return false;
  choice.kernel = row->record.kernel;
  choice.selected_by = SelectedBy::nearest;
  return true;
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
  if (!tied && try_nearest(analysis, std::move(tuned), evidence, choice)) return choice;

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

std::string nearest_kernel(const Analysis& analysis, std::vector<Row> rows) {
  std::vector<std::string> reasons;
  const std::optional<Row> row = nearest_row(analysis, std::move(rows), reasons);
  return row ? row->record.kernel : analysis.predicted_best().name;
}

bool speaks_for(const Analysis& analysis, const TuningResult& result) {
  if (result.key == analysis.key()) return true;
  const std::string& best = analysis.predicted_best().name;
  return result.rejected.contains(best) ||
         std::ranges::find(result.timings, best, &Timing::kernel) != result.timings.end();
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
