// What each command found, and its two forms: text for people and JSON for programs.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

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

struct ExplainReport : PlanReport {};

struct RunReport : PlanReport {
  std::vector<std::pair<std::string, Layout>> outputs;  // by file
};

struct BenchReport : PlanReport {
  std::vector<Timing> timings;  // fastest first
  bool all = false;

  const Timing& chosen() const;
  double predicted_ns(const Timing& timing) const;
};

struct CompileReport : PlanReport {
  struct Part {
    std::string candidate;
    std::string name;
    std::optional<std::string> code;  // if a form was asked for
  };
  std::vector<Part> parts;
};

struct FitReport {
  struct Architecture {
    int capability = 0;  // 0 for the CPU
    std::vector<std::string> devices;
    std::size_t times = 0;
    std::size_t skipped = 0;  // of candidates that are unknown, or do not fit
    FittedModel model;
  };
  std::vector<Architecture> architectures;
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

  // The geometric mean.
  double speed_up() const;
};

struct PackReport {
  struct File {
    std::string name;
    std::uint64_t bytes = 0;
    std::size_t records = 0;
  };
  std::size_t calls;
  std::size_t kernels;
  std::vector<std::string> targets;
  Stats stats;
  std::optional<File> bundle{};
};

struct TableReport {
  std::string stamp;
  Table table;
};

struct CacheReport {
  std::optional<std::filesystem::path> folder;
  std::size_t kernels = 0;
  std::uint64_t bytes = 0;
  std::uint64_t max_bytes = 0;
  std::size_t tuning_results = 0;
};

struct CacheListing {
  struct Entry {
    std::string name;
    std::uint64_t bytes = 0;
    std::string last_used;  // ISO 8601, in UTC
  };
  std::vector<Entry> entries;
};

struct CacheCheck {
  std::size_t kernels = 0;
  std::vector<std::string> damaged;
};

struct CacheClearing {
  std::size_t removed = 0;
  std::size_t tuning_results_kept = 0;
};

struct DevicesReport {
  struct Entry {
    Device device;
    bool is_default = false;
    DeviceInfo info{};
    std::string error{};  // if it would not open
  };
  std::vector<Entry> devices;
  std::vector<Dependency> libraries;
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

using Report = std::variant<ExplainReport, RunReport, BenchReport, CompileReport, TableUpdate,
                            TuneReport, FitReport, PackReport, TableReport, CacheReport,
                            CacheListing, CacheCheck, CacheClearing, DevicesReport, SelftestReport>;

std::string as_text(const Report& report);
std::string as_json(const Report& report);
// A selftest's text leaves these out, since they are printed as they come.
std::string as_line(const SelftestReport::Result& result);

inline void print_report(const Report& report, bool json) {
  print(json ? as_json(report) : as_text(report));
}

// The built-in family with this fingerprint, if any.
std::optional<std::string_view> family_named_by(std::uint64_t fingerprint);

}  // namespace accy::cli
