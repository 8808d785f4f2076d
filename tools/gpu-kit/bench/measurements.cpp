#include "tools/gpu-kit/bench/measurements.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "tools/gpu-kit/bench/bench.hpp"
#include "tools/gpu-kit/bench/spread.hpp"
#include "tools/gpu-kit/common.hpp"

namespace accy::gpu_kit {
namespace {

// With its kernels compiled, a measurement takes a few seconds at most.
constexpr unsigned kHangSeconds = 45;
// An interpreter takes no larger problem of the spread.
constexpr Index kMostSimulatedElements = 20'000;

struct Measurement {
  enum class Stage { bench, host, times, spread };

  Stage stage;
  std::string title;
  Workload workload{};  // of all but the spread
  Signature spread_call{};

  std::string name() const {
    constexpr const char* kStages[] = {"bench", "host", "times", "spread"};
    return formatted("{} {}", kStages[static_cast<int>(stage)], title);
  }
  bool takes_all_candidates() const { return stage == Stage::times || stage == Stage::spread; }
  Workload workload_on(const DeviceInfo& device) const {
    return is_simulated(device) ? workload.scaled_down() : workload;
  }
  // Nothing if it is too large for gpusim.
  std::optional<Signature> call_on(const DeviceInfo& device) const {
    if (stage != Stage::spread) return workload_on(device).signature(device);
    const auto is_large = [](const Operand& each) { return each.size() > kMostSimulatedElements; };
    if (is_simulated(device) && std::ranges::any_of(spread_call.operands, is_large)) return {};
    return spread_call;
  }
};

std::vector<Measurement> all_measurements() {
  using enum Measurement::Stage;
  std::vector<Measurement> all;
  for (const Workload& each : workloads()) all.push_back({bench, each.name, each});
  for (const Workload& each : host_workloads()) all.push_back({host, each.name, each});
  for (const Workload& each : workloads()) all.push_back({times, each.name, each});
  for (const auto& [title, call] : spread_of_calls()) all.push_back({spread, title, {}, call});
  return all;
}

std::vector<Measurement> named(std::span<const std::string_view> names) {
  const std::vector<Measurement> known = all_measurements();
  std::vector<Measurement> chosen;
  for (const std::string_view name : names) {
    const auto found = std::ranges::find(known, name, &Measurement::name);
    if (found == known.end()) refuse("no measurement is called {}", in_quotes(name));
    chosen.push_back(*found);
  }
  return chosen;
}

struct Quartiles {
  explicit Quartiles(std::vector<double> values) {
    std::ranges::sort(values);
    const std::size_t quarter = values.size() / 4;
    low = values[quarter];
    median = values[values.size() / 2];
    high = values[values.size() - 1 - quarter];
  }
  std::string as_time() const {
    return formatted("{} ±{:.0f}%", duration_text(median), 50 * (high - low) / median);
  }
  double low, median, high;
};

// A row of a table. The figures are worked out even in a rehearsal, but never shown.
struct Cells {
  std::vector<std::string> figures = std::vector<std::string>(4, "-");
  std::string check{};
  std::vector<std::string> names{};
  bool failed = false;
};

constexpr std::string_view kPeerColumns =
    "accy | rate | peer's | peer's / accy | check | kernel | peer";

Cells cells_of(const Measurement& measurement, const Row& row) {
  Cells cells{.check = row.check, .names = {row.kernel, row.peer}, .failed = row.failed};
  cells.figures[0] = Quartiles(row.ns).as_time();
  if (measurement.stage == Measurement::Stage::bench) {
    cells.figures[1] = measurement.workload.rate(Quartiles(row.ns).median);
  }
  if (row.peer_ns.empty()) return cells;
  cells.figures[2] = Quartiles(row.peer_ns).as_time();
  std::vector<double> ratios(row.ns.size());
  std::ranges::transform(row.peer_ns, row.ns, ratios.begin(), std::divides());
  const Quartiles ratio(ratios);
  cells.figures[3] = formatted("{:.2f} ({:.2f}-{:.2f})", ratio.median, ratio.low, ratio.high);
  return cells;
}

constexpr std::string_view kCandidateColumns =
    "predicted | default's | default's / fastest's | default's / plain one's | check | default | "
    "fastest | fastest plain one";

Cells cells_of(const Standings& standings) {
  const auto ns = static_cast<double>(standings.by_default.median_ns());
  const auto speed_of = [&](const Timing& other) {
    return other.kernel.empty() ? "-" : formatted("{:.2f}", ns / double(other.median_ns()));
  };
  const Timing& plain = standings.fastest_plain;
  Cells cells{.figures = {duration_text(standings.predicted_ns), duration_text(ns),
                          speed_of(standings.fastest), speed_of(plain)},
              .check = formatted("{} agree", standings.timed),
              .names = {standings.by_default.kernel, standings.fastest.kernel, plain.kernel},
              .failed = !standings.faults.empty()};
  if (standings.too_slow > 0) cells.check += formatted(", {} too slow to run", standings.too_slow);
  if (cells.failed) cells.check += "; FAILED: " + joined(standings.faults, "; ");
  return cells;
}

class Session {
 public:
  Session(const std::filesystem::path& plugins, const std::filesystem::path& output)
      : bench_(plugins), candidates_(bench_.context(), output) {}

  bool print_table(const std::vector<Measurement>& measurements) {
    const std::string_view columns =
        measurements.front().takes_all_candidates() ? kCandidateColumns : kPeerColumns;
    const std::size_t count = split(columns, '|').size();
    print_line(formatted("| problem | {} |", columns));
    print_line(formatted("| --- | {} |", joined(std::vector<std::string>(count, "---"), " | ")));
    bool passed = true;
    for (const Measurement& measurement : measurements) {
      if (!simulated_) alarm(kHangSeconds);
      const Cells cells = attempt(measurement);
      passed &= !cells.failed;
      std::vector<std::string> texts = simulated_ ? Cells().figures : cells.figures;
      texts.push_back(replaced(replaced(cells.check, "\n", " "), "|", "\\|"));
      texts.insert(texts.end(), cells.names.begin(), cells.names.end());
      texts.resize(count);
      const bool scaled = simulated_ && measurement.stage != Measurement::Stage::spread;
      print_line(formatted("| {}{} | {} |", measurement.title, scaled ? ", scaled down" : "",
                           joined(texts, " | ")));
    }
    if (irregular_ > 0 && !simulated_) {
      print_line(formatted("\nGeometric mean of {} skinny, odd and batched products: {:.2f}",
                           irregular_, std::exp(log_ratios_ / irregular_)));
    }
    print_line(formatted("\nptx_fallbacks: {}", bench_.context().stats().ptx_fallbacks));
    return passed;
  }

 private:
  Cells attempt(const Measurement& measurement) try {
    if (measurement.stage == Measurement::Stage::spread) {
      const std::optional<Signature> call = measurement.call_on(bench_.device());
      if (!call) return {.check = "skipped: too large for gpusim"};
      return cells_of(candidates_.time_on_seeded_data(*call));
    }
    const Workload workload = measurement.workload_on(bench_.device());
    if (measurement.stage == Measurement::Stage::times) {
      return cells_of(bench_.time_candidates(workload, candidates_));
    }
    const Row row = measurement.stage == Measurement::Stage::host ? bench_.host_time(workload)
                                                                  : bench_.device_time(workload);
    if (workload.irregular && !row.peer_ns.empty()) {
      ++irregular_;
      log_ratios_ += std::log(Quartiles(row.peer_ns).median / Quartiles(row.ns).median);
    }
    return cells_of(measurement, row);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::device_lost) throw;
    const bool failed = error.code() != ErrorCode::out_of_memory;
    return {.check = formatted("{}: {}", failed ? "FAILED" : "skipped", error.what()),
            .failed = failed};
  }

  Bench bench_;
  CandidateTimer candidates_;
  bool simulated_ = is_simulated(bench_.device());
  int irregular_ = 0;
  double log_ratios_ = 0;
};

}  // namespace

std::vector<std::string> measurement_names() {
  std::vector<std::string> names;
  for (const Measurement& measurement : all_measurements()) names.push_back(measurement.name());
  return names;
}

void compile_measurements(std::span<const std::string_view> names) {
  Context context(Config{});
  const Target target(context.backend(cuda(0))->info());
  CompileQueue queue(context, target);
  for (const Measurement& measurement : named(names)) {
    if (const std::optional<Signature> call = measurement.call_on(target.info)) {
      measurement.takes_all_candidates() ? queue.add_candidates(*call) : queue.add(*call);
    }
  }
  queue.compile();
}

bool measure(const std::filesystem::path& plugins, const std::filesystem::path& output,
             std::span<const std::string_view> names) {
  return Session(plugins, output).print_table(named(names));
}

}  // namespace accy::gpu_kit
