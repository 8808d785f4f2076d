#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "tools/cli/reports.hpp"

namespace accy::cli {
namespace {

using TextRows = std::vector<std::vector<std::string>>;

// In columns. A row's last cell is not padded, and does not widen its column.
std::string aligned(const TextRows& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i)
      text += formatted("{:<{}}  ", row[i], widths[i]);
    text += row.back() + '\n';
  }
  return text;
}

std::string counted(std::size_t count, std::string_view noun) {
  return formatted("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string size_text(std::uint64_t bytes) {
  if (bytes < 1024) return counted(bytes, "byte");
  const int power = (std::bit_width(bytes) - 1) / 10;
  return formatted("{:.1f} {}iB", std::ldexp(static_cast<double>(bytes), -10 * power),
                   "KMGTPE"[power - 1]);
}

std::string time_text(std::uint64_t nanoseconds) {
  return duration_text(static_cast<double>(nanoseconds));
}

// A name from a file, which may hold anything.
std::string printable(const std::string& name) {
  const bool plain = std::ranges::all_of(name, [](char c) { return c > ' ' && c <= '~'; });
  return plain ? name : in_quotes(name);
}

std::string stats_text(const Stats& stats) {
  return formatted("compiled: {}, cache_hits: {}, tuned: {}", stats.compiled, stats.cache_hits,
                   stats.tuned);
}

std::string choice_text(const PlanReport& report) {
  const Choice& choice = report.explanation.choice;
  return formatted("{} on {}, selected by {}; {}\n", choice.kernel, report.device,
                   to_string(choice.selected_by), stats_text(report.stats));
}

std::string text_of(const ExplainReport& report) { return to_string(report.explanation); }

std::string text_of(const RunReport& report) {
  std::string text = choice_text(report);
  for (const auto& [file, layout] : report.outputs) {
    text += formatted("{}: {}{}\n", file, layout.dtype, layout.shape);
  }
  return text;
}

std::string text_of(const BenchReport& report) {
  TextRows rows{{"  kernel", "median", "fastest", "predicted", "samples"}};
  for (const Timing& timing : report.timings) {
    rows.push_back({(&timing == &report.chosen() ? "* " : "  ") + timing.kernel,
                    time_text(timing.median_ns()), time_text(std::ranges::min(timing.samples_ns)),
                    duration_text(report.predicted_ns(timing)),
                    formatted("{}", timing.samples_ns.size())});
  }
  return formatted("{}\n{}\n{}{}", report.explanation.call, report.explanation.device,
                   choice_text(report), aligned(rows));
}

// Entries for jit/cuda/rates.cpp or families/common/cpu_rates.hpp.
std::string text_of(const FitReport& report) {
  std::string text;
  for (const auto& [capability, devices, times, skipped, model] : report.architectures) {
    text += formatted("// Fitted to {}{}, measured on:\n", counted(times, "time"),
                      skipped == 0 ? "" : formatted(" ({} skipped)", skipped));
    for (const std::string& device : devices) text += formatted("//   {}\n", in_quotes(device));
    for (const auto& [name, score] : {std::pair("Before", model.before), {"After", model.after}}) {
      text += formatted("// {} the fit: predictions {:.1f}% off, choices at {:.1f}% of the best.\n",
                        name, 100 * score.error, 100 * score.choice);
    }
    if (capability == 0) {
      for (const auto& [name, value] : model.rates) {
        text += formatted("ACCY_RATE({}, {:.3g});\n", name, value);
      }
      continue;
    }
    text += formatted("constexpr Efficiency kSm{}Efficiencies[] = {{\n", capability);
    for (const auto& [family, kernel, value] : model.efficiencies) {
      text += formatted("    {{\"{}\", \"{}\", {:.3g}}},\n", family, kernel, value);
    }
    text += formatted("}};\nconstexpr CudaRates kSm{} = {{\n", capability);
    for (const auto& [name, value] : model.rates) {
      text += formatted("    .{} = {:.4g},\n", name, value);
    }
    text += formatted("    .efficiencies = kSm{}Efficiencies,\n}};\n", capability);
  }
  return text;
}

std::string text_of(const CompileReport& report) {
  TextRows rows{{"part", "candidate", "kernel"}};
  for (const CompileReport::Part& part : report.parts) {
    rows.push_back({formatted("{}", rows.size()), part.candidate, part.name});
  }
  return choice_text(report) + aligned(rows);
}

std::string text_of(const TableUpdate& update) {
  return formatted("{}: wrote {}; it has {}\n", update.file, counted(update.added, "record"),
                   update.records);
}

std::string text_of(const TuningResult& result) {
  TextRows rows{{"  kernel", "median", "samples"}};
  for (const Timing& timing : result.timings) {
    const bool won = result.winner && result.winner->kernel == timing.kernel;
    rows.push_back({(won ? "* " : "  ") + timing.kernel, time_text(timing.median_ns()),
                    formatted("{}", timing.samples_ns.size())});
  }
  for (const auto& [kernel, fault] : result.rejected) {
    rows.push_back({"  " + kernel, "rejected: " + fault});
  }
  return formatted("{}\n{}\n{}{}\n", result.problem, result.device, aligned(rows),
                   result.winner ? result.winner->kernel + " wins" : "no clear winner");
}

// The greatest first. JSON has them all.
std::string speed_ups(const TuneReport& report) {
  constexpr std::size_t kMostRows = 40;
  std::vector<const TunedProblem*> timed;
  for (const TunedProblem& problem : report.problems) {
    if (problem.result) timed.push_back(&problem);
  }
  if (timed.empty()) return "";
  std::ranges::stable_sort(timed, std::greater(),
                           [](const TunedProblem* problem) { return problem->speed_up(); });
  TextRows rows{{"speed-up", "untuned", "time", "tuned", "time", "call"}};
  for (const TunedProblem* problem : std::span(timed).first(std::min(timed.size(), kMostRows))) {
    const auto time = [&](const std::string& kernel) {
      return problem->median_ns(kernel) != 0 ? duration_text(problem->median_ns(kernel)) : "-";
    };
    rows.push_back({problem->speed_up() ? formatted("{:.2f}x", *problem->speed_up()) : "-",
                    problem->untuned, time(problem->untuned), printable(problem->kernel),
                    time(problem->kernel), problem->line});
  }
  if (timed.size() > kMostRows)
    rows.push_back({formatted("and {} more", timed.size() - kMostRows)});
  return aligned(rows);
}

std::string text_of(const TuneReport& report) {
  std::string text = report.only ? text_of(*report.only->result) : "";
  text += speed_ups(report);
  std::map<std::string, std::size_t> skipped;
  std::size_t kept = 0;
  for (const TunedProblem& problem : report.problems) {
    if (!problem.skipped.empty()) ++skipped[problem.skipped];
    kept += problem.skipped.empty() && !problem.measured ? 1 : 0;
  }
  for (const auto& [reason, count] : skipped) {
    text += formatted("skipped {}: {}\n", counted(count, "problem"), reason);
  }
  if (report.shards > 1) text += formatted("shard {}/{}: ", report.shard, report.shards);
  text += formatted("measured {}, kept {} from before; mean speed-up {:.2f}x\n",
                    counted(report.stats.tuned, "problem"), kept, report.speed_up());
  return text + (report.table ? text_of(*report.table) : "");
}

std::string text_of(const PackReport& report) {
  std::string text = formatted("{}, {} for {}; {}\n", counted(report.calls, "call"),
                               counted(report.kernels, "kernel"), joined(report.targets, "; "),
                               stats_text(report.stats));
  if (const auto& file = report.bundle) {
    text += formatted("{}: {}, with {}\n", file->name, size_text(file->bytes),
                      counted(file->records, "record"));
  }
  return text;
}

std::string text_of(const TableReport& report) {
  TextRows rows{{"device", "family", "version", "operation", "type", "extents", "kernel", "winner",
                 "runner-up", "samples"}};
  for (const auto& [key, record] : report.table) {
    const std::optional<std::string_view> family = family_named_by(key.family);
    rows.push_back({formatted("{:016x}", key.device),
                    family ? std::string(*family) : formatted("{:016x}", key.family),
                    formatted("{}", key.family_version), formatted("{:016x}", key.operation),
                    formatted("{}", key.dtype), joined_integers(key.extents, "x"),
                    printable(record.kernel), time_text(record.winner_ns),
                    time_text(record.runner_up_ns), formatted("{}", record.samples)});
  }
  return formatted("{}: {}\n{}", report.stamp, counted(report.table.size(), "record"),
                   report.table.empty() ? "" : aligned(rows));
}

std::string text_of(const CacheReport& report) {
  return aligned({{"folder", report.folder ? report.folder->string() : "none: the cache is off"},
                  {"kernels", formatted("{}", report.kernels)},
                  {"size", size_text(report.bytes) + " of " + size_text(report.max_bytes)},
                  {"tuning results", formatted("{}", report.tuning_results)}});
}

std::string text_of(const CacheListing& listing) {
  TextRows rows;
  for (const auto& entry : listing.entries) {
    rows.push_back({entry.last_used, size_text(entry.bytes), printable(entry.name)});
  }
  return aligned(rows);
}

std::string text_of(const CacheCheck& check) {
  std::string text;
  for (const std::string& name : check.damaged) text += formatted("damaged: {}\n", printable(name));
  return formatted("{}{}, {} damaged\n", text, counted(check.kernels, "kernel"),
                   check.damaged.size());
}

std::string text_of(const CacheClearing& clearing) {
  return formatted("removed {}, kept {}\n", counted(clearing.removed, "file"),
                   counted(clearing.tuning_results_kept, "tuning result"));
}

std::string text_of(const DevicesReport& report) {
  TextRows devices{{"  device", "fingerprint", "name"}};
  for (const auto& entry : report.devices) {
    const std::string device = formatted("{} {}", entry.is_default ? '*' : ' ', entry.device);
    if (entry.error.empty()) {
      devices.push_back(
          {device, formatted("{:016x}", device_fingerprint(entry.info)), entry.info.name});
    } else {
      devices.push_back({device, entry.error});
    }
  }
  TextRows libraries;
  for (const Dependency& library : report.libraries) {
    libraries.push_back({library.name, library.found ? "found" : "missing", library.detail});
  }
  return aligned(devices) + '\n' + aligned(libraries);
}

std::string text_of(const SelftestReport& report) {
  return formatted("{}, {}; {}, ptx_fallbacks: {}\n{} passed, {} failed, {} skipped\n",
                   report.device, report.device_name, stats_text(report.stats),
                   report.stats.ptx_fallbacks, report.count("passed"), report.count("failed"),
                   report.count("skipped"));
}

}  // namespace

std::string as_text(const Report& report) {
  return std::visit([](const auto& found) { return text_of(found); }, report);
}

std::string as_line(const SelftestReport::Result& result) {
  std::string detail = counted(result.passed, "run");
  if (result.outcome() == "skipped") detail = result.unfit;
  if (result.outcome() == "failed") detail = result.failure;
  return formatted("{:<8} {} {}: {}\n", result.outcome(), result.family, result.kernel, detail);
}

}  // namespace accy::cli
