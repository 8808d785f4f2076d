// accy tune. Each result is in the cache folder as soon as it is measured, which is all that
// resuming needs.
#include <algorithm>
#include <csignal>
#include <map>
#include <stdexcept>

#include "runtime/workload/text.hpp"
#include "runtime/tuning/trial.hpp"
#include "runtime/tuning/times.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/environment.hpp"
#include "tools/cli/progress.hpp"
#include "tools/cli/table_file.hpp"
#include "tools/cli/workload.hpp"

namespace accy::cli {
namespace {

// A change of winner is worth locating if the other's kernel is this much slower at either end.
constexpr double kWorthBisecting = 1.05;

volatile std::sig_atomic_t interrupted = 0;

// The first signal ends the run after the problem in hand, and the second at once.
void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = [](int) { interrupted = 1; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

bool suffers_under(const TunedProblem& problem, const std::string& other) {
  const double own = problem.median_ns(problem.kernel);
  return problem.median_ns(other) == 0 || problem.median_ns(other) > kWorthBisecting * own;
}

class Sweep {
 public:
  // With `only`, the one call is measured whatever is known, and any failure is the command's.
  Sweep(Planner& planner, const Arguments& arguments, Shard shard, bool only, Table finished)
      : planner_(planner),
        shard_(shard),
        again_(arguments.again || only),
        only_(only),
        times_(arguments.times),
        finished_(std::move(finished)) {}

  TuneReport run(const std::vector<WorkItem>& items) {
    // Every line is checked before anything is measured.
    for (const WorkItem& item : items) item.naming_origin([&] { list(item); });
    progress_.expect(calls_.size() + points_.size());
    for (const Due& call : calls_) {
      call.item->naming_origin([&] { step(call.signature, *call.item); });
    }
    for (const Due& due : points_) due.item->naming_origin([&] { step(due.signature, *due.item); });
    for (const Due& due : points_) due.item->naming_origin([&] { refine(due); });

    TuneReport report{{}, std::nullopt, shard_.index, shard_.count, planner_.stats()};
    for (const TunedProblem* problem : order_) report.problems.push_back(*problem);
    // A call is listed after its inner calls.
    if (only_) report.only = *tune_with_inner_calls(calls_.back().signature, items.front());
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
    if (only_ && all.empty()) refuse("the output is empty, so there is nothing to tune");
    if (times_ && !all.empty()) append_times(*times_, all.front().second, item.target.info, {});
    if (item.call.deterministic && !only_) return;
    for (Index i = 0; i < std::ssize(all); ++i) {
      auto& [point, signature] = all[i];
      if (point.empty()) {
        list_call(signature, item, only_ ? "" : item.call.kernel);
      } else if (i * shard_.count / std::ssize(all) == shard_.index) {
        points_.push_back({&item, std::move(signature), std::move(point)});
      }
    }
  }

  // Calls are dealt out in turn, by what every shard knows alike.
  void list_call(const Signature& signature, const WorkItem& item, const std::string& pin) {
    const Analysis analysis(signature, item.target.info);
    const Candidate& untuned =
        pin.empty() ? analysis.favourite()
                    : *analysis.find(choose_pinned(analysis, {pin, "the line"}).kernel);
    for (const Signature& inner : inner_calls(planner_, analysis, untuned)) {
      list_call(inner, item, "");
    }
    if (!pin.empty() || listed_.contains(analysis.key())) return;
    const bool mine = std::ssize(listed_) % shard_.count == shard_.index;
    listed_.emplace(analysis.key(), mine);
    if (mine) calls_.push_back({&item, signature});
  }

  const TunedProblem* step(const Signature& signature, const WorkItem& item) {
    if (interrupted != 0) return nullptr;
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
      for (const Signature& inner : inner_calls(planner_, analysis, *candidate)) {
        if (interrupted == 0) tune_with_inner_calls(inner, item);
      }
    };
    tune_inner_calls(&analysis.favourite());
    const TunedProblem& problem = done_.emplace(analysis.key(), tune(analysis, item)).first->second;
    order_.push_back(&problem);
    if (problem.kernel != problem.untuned) tune_inner_calls(analysis.find(problem.kernel));
    return &problem;
  }

  TunedProblem tune(const Analysis& analysis, const WorkItem& item) {
    TunedProblem problem{.line = workload_line(analysis.signature(), item.target.info, {}),
                         .device = item.place,
                         .key = analysis.key(),
                         .untuned = analysis.favourite().name};
    problem.kernel = problem.untuned;
    if (!again_) problem.result = planner_.current_result(analysis);
    if (const auto row = finished_.find(analysis.key()); !again_ && row != finished_.end()) {
      problem.kernel = row->second.kernel;
    } else if (analysis.ranked().size() < 2 && !only_) {
      problem.skipped = "only one candidate fits";
    } else if (!problem.result) {
      try {
        problem.result =
            std::make_shared<const TuningResult>(planner_.tune(analysis.signature(), item.target));
        problem.measured = true;
      } catch (const Error& error) {
        if (only_ || error.code() != ErrorCode::out_of_memory) throw;
        problem.skipped = error.what();
      }
    }
    if (times_ && problem.measured) {
      append_times(*times_, private_signature(analysis), item.target.info, problem.result->timings);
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
    if (!middle || interrupted != 0) return;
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

  Planner& planner_;
  Shard shard_;
  bool again_;
  bool only_;
  std::optional<std::filesystem::path> times_;
  Table finished_;
  Progress progress_;
  std::map<TuningKey, bool> listed_;  // whether it is this shard's
  std::vector<Due> calls_;
  std::vector<Due> points_;
  std::map<TuningKey, TunedProblem> done_;
  std::vector<const TunedProblem*> order_;
};

std::filesystem::path table_for(const std::filesystem::path& pattern, Shard shard) {
  return replaced(pattern.native(), "%r", std::to_string(shard.index));
}

}  // namespace

void tune_command(const Arguments& arguments) {
  if (arguments.outputs.size() > 1) refuse("tune takes one -o, not {}", arguments.outputs.size());
  const std::unique_ptr<Planner> planner = make_planner();
  const std::optional<Rank> rank = launcher_rank();
  const Workload workload = read_workload(arguments, *planner, rank ? rank->gpu() : 0);
  const bool only = !arguments.inputs.empty() && arguments.grid.empty() && !arguments.shard;
  const Shard shard =
      arguments.shard.value_or(rank && !only ? Shard{rank->index, rank->count} : Shard{});

  std::optional<TableFile> table;
  if (!arguments.outputs.empty()) table.emplace(table_for(arguments.outputs.front(), shard));
  const bool has_cache = planner->store().folder().has_value();
  if (!has_cache && !table) warn("the cache is off and there is no -o, so no result is kept");
  if (!only) catch_interrupts();

  // Without a cache, the table is all that an earlier run has left.
  Table finished = table && !has_cache ? table->read() : Table{};
  TuneReport report =
      Sweep(*planner, arguments, shard, only, std::move(finished)).run(workload.items);
  Table winners;
  for (const TunedProblem& problem : report.problems) {
    if (problem.result && problem.result->winner) winners[problem.key] = *problem.result->winner;
  }
  // The report comes first, so that failing to print it leaves no file.
  if (table) report.table = table->stage(winners);
  print_report(report, arguments.json);
  if (table) table->publish();
  if (interrupted != 0) {
    throw std::runtime_error(
        "interrupted; what was measured is kept, and the same command resumes");
  }
}

}  // namespace accy::cli
