// What each command found, and its two forms: text for people and JSON for programs.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/compile/bundle.hpp"
#include "runtime/deployment/sweep.hpp"
#include "runtime/plan/explanation.hpp"
#include "runtime/tuning/fit.hpp"
#include "runtime/tuning/selftest.hpp"
#include "tools/cli/output.hpp"

namespace accy::cli {

// What run, explain, bench and compile have in common.
struct PlanReport {
  std::string device;
  Explanation explanation;
  Stats stats;
};

struct CompiledPart {
  std::string candidate;
  std::string name;
  std::optional<std::string> code;  // if a form was asked for
};

struct FittedArchitecture {
  int capability = 0;  // 0 for the CPU
  std::vector<std::string> devices;
  std::size_t times = 0;
  std::size_t skipped = 0;  // of candidates that are unknown, or do not fit
  FittedModel model;
};

// A table after records were added to it.
struct TableUpdate {
  std::string file;
  std::size_t added = 0;
  std::size_t records = 0;
};

struct TuneReport : SweepResult {
  Index shard;
  Index shards;
  Stats stats;
  std::optional<TableUpdate> table{};
};

struct FoundDevice {
  Device device;
  bool is_default = false;
  DeviceInfo info{};
  std::string error{};  // if it would not open
};

struct SelftestReport {
  struct Result : Verdict {
    std::string_view family;

    // "passed", "failed" or "skipped".
    std::string_view outcome() const;
  };
  std::string device;
  std::string device_name;
  std::vector<Result> results{};
  Stats stats{};

  std::size_t count(std::string_view outcome) const;
};

void print_explanation(const PlanReport& report, bool as_json);
void print_run(const PlanReport& report, std::span<const std::filesystem::path> files,
               std::span<const Operand> outputs, bool as_json);
// The timings are sorted, fastest first.
void print_bench(const PlanReport& report, std::span<const Timing> timings, bool all, bool as_json);
void print_compilation(const PlanReport& report, std::span<const CompiledPart> parts, bool as_json);
void print_fit(std::span<const FittedArchitecture> architectures, bool as_json);
void print_tuning(const TuneReport& report, bool as_json);
// `bytes` is the size of the file, if there is one.
void print_pack(const Bundle& bundle, const std::optional<std::filesystem::path>& file,
                std::size_t bytes, const Stats& stats, bool as_json);
void print_table(const std::string& stamp, const Table& table, bool as_json);
void print_table_update(const TableUpdate& update, bool as_json);
void print_cache_info(const Store& store, std::uint64_t max_bytes, std::size_t tuning_results,
                      bool as_json);
void print_cache_listing(std::span<const Store::Entry> entries, bool as_json);
void print_cache_check(std::size_t kernels, const std::vector<std::string>& damaged, bool as_json);
void print_cache_clearing(std::size_t removed, std::size_t tuning_results_kept, bool as_json);
void print_devices(std::span<const FoundDevice> found, std::span<const Dependency> dependencies,
                   bool as_json);
// The text leaves the results out, since they are printed as they come.
void print_selftest(const SelftestReport& report, bool as_json);
std::string as_line(const SelftestReport::Result& result);

}  // namespace accy::cli
