#include "runtime/deployment/sweep.hpp"

#include <algorithm>
#include <map>

#include "runtime/tuning/times.hpp"
#include "runtime/tuning/trial.hpp"
#include "runtime/tuning/tuner.hpp"
#include "runtime/workload/text.hpp"

namespace accy {
namespace {

// A change of winner is worth locating if the other's kernel is this much slower at either end.
constexpr double kWorthBisecting = 1.05;

bool suffers_under(const TunedProblem& problem, const std::string& other) {
  const double own = problem.median_ns(problem.kernel);
  return problem.median_ns(other) == 0 || problem.median_ns(other) > kWorthBisecting * own;
}

class Sweep {
 public:
  Sweep(Context& context, const SweepOptions& options, Progress& progress)
      : context_(context), options_(options), progress_(progress) {}

  SweepResult run(const std::vector<WorkItem>& items) {
    for (const WorkItem& item : items) item.naming_origin([&] { list(item); });
    progress_.expect(calls_.size() + points_.size());
    for (const Due& call : calls_) {
      call.item->naming_origin([&] { step(call.signature, *call.item); });
    }
    for (const Due& due : points_) due.item->naming_origin([&] { step(due.signature, *due.item); });
    for (const Due& due : points_) due.item->naming_origin([&] { refine(due); });

    SweepResult report;
    for (const TunedProblem* problem : order_) report.problems.push_back(*problem);
    // A call is listed after its inner calls.
    if (options_.single_call)
      report.only = *tune_with_inner_calls(calls_.back().signature, items.front());
    return report;
  }

 private:
  struct Due {
    const WorkItem* item;
    Signature signature;
    Grid::Point point{};
  };

  // A grid is shared out in blocks, so that few neighbours belong to another shard.
  void list(const WorkItem& item) {
    auto all = signatures_of(Grid(item.call), item.target.info);
    if (options_.single_call && all.empty())
      refuse("the output is empty, so there is nothing to tune");
    if (options_.times && !all.empty())
      append_times(*options_.times, all.front().second, item.target.info, {});
    if (item.call.deterministic && !options_.single_call) return;
    for (Index i = 0; i < std::ssize(all); ++i) {
      auto& [point, signature] = all[i];
      if (point.empty()) {
        list_call(signature, item, options_.single_call ? "" : item.call.kernel);
      } else if (i * options_.shard.count / std::ssize(all) == options_.shard.index) {
        points_.push_back({&item, std::move(signature), std::move(point)});
      }
    }
  }

  // Calls are dealt out in turn, by what every shard knows alike.
  void list_call(const Signature& signature, const WorkItem& item, const std::string& pin) {
    const Analysis analysis(signature, item.target.info);
    const Candidate& untuned =
        pin.empty() ? analysis.predicted_best()
                    : *analysis.find(choose_pinned(analysis, {pin, "the line"}).kernel);
    for (const Signature& inner : calls_made_by(context_, analysis, untuned)) {
      list_call(inner, item, "");
    }
    if (!pin.empty() || listed_.contains(analysis.key())) return;
    const bool mine = std::ssize(listed_) % options_.shard.count == options_.shard.index;
    listed_.emplace(analysis.key(), mine);
    if (mine) calls_.push_back({&item, signature});
  }

  const TunedProblem* step(const Signature& signature, const WorkItem& item) {
    if (progress_.is_interrupted()) return nullptr;
    progress_.start(workload_line(signature, item.target.info, {}));
    return tune_with_inner_calls(signature, item);
  }

  const TunedProblem* tune_with_inner_calls(const Signature& signature, const WorkItem& item) {
    const Analysis analysis(signature, item.target.info);
    if (const auto found = done_.find(analysis.key()); found != done_.end()) return &found->second;
    const auto listed = listed_.find(analysis.key());
    if (listed != listed_.end() && !listed->second) return nullptr;

    const auto tune_inner_calls = [&](const Candidate* candidate) {
      if (candidate == nullptr || !candidate->unfit.empty()) return;
      for (const Signature& inner : calls_made_by(context_, analysis, *candidate)) {
        if (!progress_.is_interrupted()) tune_with_inner_calls(inner, item);
      }
    };
    tune_inner_calls(&analysis.predicted_best());
    const TunedProblem& problem = done_.emplace(analysis.key(), tune(analysis, item)).first->second;
    order_.push_back(&problem);
    if (problem.kernel != problem.untuned) tune_inner_calls(analysis.find(problem.kernel));
    return &problem;
  }

  TunedProblem tune(const Analysis& analysis, const WorkItem& item) {
    TunedProblem problem{.line = workload_line(analysis.signature(), item.target.info, {}),
                         .device = item.place,
                         .key = analysis.key(),
                         .untuned = analysis.predicted_best().name};
    problem.kernel = problem.untuned;
    const bool again = options_.again || options_.single_call;
    if (!again) problem.result = current_result(context_, analysis);
    if (const auto row = options_.finished.find(analysis.key());
        !again && row != options_.finished.end()) {
      problem.kernel = row->second.kernel;
    } else if (analysis.ranked().size() < 2 && !options_.single_call) {
      problem.skipped = "only one candidate fits";
    } else if (!problem.result) {
      try {
        problem.result = std::make_shared<const TuningResult>(
            tune_offline(context_, analysis.signature(), item.target));
        problem.measured = true;
      } catch (const Error& error) {
        if (options_.single_call || error.code() != ErrorCode::out_of_memory) throw;
        problem.skipped = error.what();
      }
    }
    if (options_.times && problem.measured) {
      append_times(*options_.times, private_signature(analysis), item.target.info,
                   problem.result->timings);
    }
    if (problem.result && problem.result->winner) problem.kernel = problem.result->winner->kernel;
    return problem;
  }

  const TunedProblem* at(const Grid& grid, const Grid::Point& point, const WorkItem& item) {
    const std::optional<Signature> signature = signature_at(grid, point, item.target.info);
    if (!signature) return nullptr;
    const auto found = done_.find(Analysis(*signature, item.target.info).key());
    if (found != done_.end()) return &found->second;
    progress_.expect(1);
    return step(*signature, item);
  }

  void refine(const Due& due) {
    const Grid grid(due.item->call);
    for (const Grid::Point& next : grid.successors(due.point)) {
      bisect(grid, due.point, next, *due.item);
    }
  }

  void bisect(const Grid& grid, const Grid::Point& low, const Grid::Point& high,
              const WorkItem& item) {
    const std::optional<Grid::Point> middle = Grid::midpoint(low, high);
    if (!middle || progress_.is_interrupted()) return;
    const TunedProblem* below = at(grid, low, item);
    const TunedProblem* above = at(grid, high, item);
    if (below == nullptr || above == nullptr || below->kernel == above->kernel ||
        !(suffers_under(*below, above->kernel) || suffers_under(*above, below->kernel))) {
      return;
    }
    at(grid, *middle, item);
    bisect(grid, low, *middle, item);
    bisect(grid, *middle, high, item);
  }

  Context& context_;
  const SweepOptions& options_;
  Progress& progress_;
  std::map<TuningKey, bool> listed_;  // whether it is this shard's
  std::vector<Due> calls_;
  std::vector<Due> points_;
  std::map<TuningKey, TunedProblem> done_;
  std::vector<const TunedProblem*> order_;
};

}  // namespace

double TunedProblem::median_ns(const std::string& name) const {
  if (!result) return 0;
  const auto found = std::ranges::find(result->timings, name, &Timing::kernel);
  return found != result->timings.end() ? static_cast<double>(found->median_ns()) : 0;
}

std::optional<double> TunedProblem::speed_up() const {
  if (median_ns(untuned) == 0 || median_ns(kernel) == 0) return std::nullopt;
  return median_ns(untuned) / median_ns(kernel);
}

SweepResult tune_workload(Context& context, const Workload& workload, const SweepOptions& options,
                          Progress& progress) {
  return Sweep(context, options, progress).run(workload.items);
}

}  // namespace accy
