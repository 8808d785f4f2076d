// The kit's benchmark program, which its script drives.
#include <algorithm>
#include <cmath>
#include <cstdio>

#include "tools/gpu-kit/bench/bench.hpp"
#include "tools/gpu-kit/bench/saturate.hpp"

namespace accy::gpu_kit {
namespace {

constexpr const char* kUsage =
    R"(usage: gpu-bench device                  the first GPU's architecture and name
       gpu-bench families                accy's ops
       gpu-bench list                    the names of the tests and measurements
       gpu-bench test NAME               run a call that fills the GPU
       gpu-bench run PLUGINS NAME...     measure, with the peers in the folder PLUGINS
)";

// At once, so that a time limit loses only the row in progress.
void print_line(const std::string& text) {
  std::puts(text.c_str());
  std::fflush(stdout);
}

struct Measurement {
  std::string name;
  Workload workload;
  bool of_host;
};

std::vector<Measurement> measurements() {
  std::vector<Measurement> all;
  for (const Workload& each : workloads()) all.push_back({"bench " + each.name, each, false});
  for (const Workload& each : host_workloads()) all.push_back({"host " + each.name, each, true});
  return all;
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

// accy's time, its rate, the peer's time and the ratio.
std::vector<std::string> figures(const Measurement& measurement, const Row& row) {
  std::vector<std::string> cells(4, "-");
  if (row.ns.empty()) return cells;
  cells[0] = Quartiles(row.ns).as_time();
  if (!measurement.of_host) cells[1] = measurement.workload.rate(Quartiles(row.ns).median);
  if (row.peer_ns.empty()) return cells;
  cells[2] = Quartiles(row.peer_ns).as_time();
  std::vector<double> ratios(row.ns.size());
  std::ranges::transform(row.peer_ns, row.ns, ratios.begin(), std::divides());
  const Quartiles ratio(ratios);
  cells[3] = formatted("{:.2f} ({:.2f}-{:.2f})", ratio.median, ratio.low, ratio.high);
  return cells;
}

bool measure(const std::filesystem::path& plugins, std::span<const std::string_view> names) {
  const std::vector<Measurement> known = measurements();
  Bench bench(plugins);
  const bool simulated = is_simulated(bench.device());
  print_line("| problem | accy | rate | peer's | peer's / accy | check | kernel | peer |");
  print_line("| --- | --- | --- | --- | --- | --- | --- | --- |");
  bool passed = true;
  int irregular = 0;
  double log_ratios = 0;
  for (const std::string_view name : names) {
    const auto found = std::ranges::find(known, name, &Measurement::name);
    if (found == known.end()) refuse("no measurement is called {}", in_quotes(name));
    const Workload workload = simulated ? found->workload.scaled_down() : found->workload;
    Row row;
    try {
      row = found->of_host ? bench.host_time(workload) : bench.device_time(workload);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::device_lost) fail(error.code(), "{}: {}", name, error.what());
      row.failed = error.code() != ErrorCode::out_of_memory;
      row.check = formatted("{}: {}", row.failed ? "FAILED" : "skipped", error.what());
    }
    passed &= !row.failed;
    if (workload.irregular && !row.peer_ns.empty()) {
      ++irregular;
      log_ratios += std::log(Quartiles(row.peer_ns).median / Quartiles(row.ns).median);
    }
    // The figures are worked out even in a rehearsal, but never shown.
    const std::string cells = joined(figures(*found, row), " | ");
    print_line(formatted("| {}{} | {} | {} | {} | {} |", workload.name,
                         simulated ? ", scaled down" : "", simulated ? "- | - | - | -" : cells,
                         row.check, row.kernel, row.peer));
  }
  if (irregular > 0 && !simulated) {
    print_line(formatted("\nGeometric mean of {} skinny, odd and batched products: {:.2f}",
                         irregular, std::exp(log_ratios / irregular)));
  }
  print_line(formatted("\nptx_fallbacks: {}", bench.stats().ptx_fallbacks));
  return passed;
}

int run_command(const std::vector<std::string_view>& words) {
  const std::string_view command = words.size() == 1 ? words[0] : "";
  if (command == "device") {
    // Making a context and a buffer shows that the GPU can be used, also under a sanitizer.
    const Bench bench("");
    print_line(formatted("{} {}", bench.device().family, bench.device().name));
  } else if (command == "families") {
    for (const Family* family : builtin_families()) print_line(std::string(family->info().name));
  } else if (command == "list") {
    for (const std::string& name : saturating_tests()) print_line(name);
    for (const Measurement& measurement : measurements()) print_line(measurement.name);
  } else if (words.size() == 2 && words[0] == "test") {
    return run_saturating_test(words[1], print_line) ? 0 : 1;
  } else if (words.size() > 2 && words[0] == "run") {
    return measure(std::filesystem::absolute(words[1]), std::span(words).subspan(2)) ? 0 : 1;
  } else {
    std::fputs(kUsage, stderr);
    return 2;
  }
  return 0;
}

}  // namespace
}  // namespace accy::gpu_kit

int main(int argc, char** argv) try {
  return accy::gpu_kit::run_command({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "gpu-bench: %s\n", error.what());
  return 1;
}
