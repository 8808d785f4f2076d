#include "tools/cli/reports.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <ctime>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>

namespace accy::cli {
namespace {

// The built-in family with this fingerprint, if any.
std::optional<std::string_view> family_named_by(std::uint64_t fingerprint) {
  for (const Family* family : builtin_families()) {
    if (text_fingerprint(family->info().name) == fingerprint) return family->info().name;
  }
  return std::nullopt;
}

// The geometric mean.
double mean_speed_up(std::span<const TunedProblem> problems) {
  double sum = 0;
  int count = 0;
  for (const TunedProblem& problem : problems) {
    if (const std::optional<double> ratio = problem.speed_up()) {
      sum += std::log(*ratio);
      ++count;
    }
  }
  return std::exp(sum / std::max(count, 1));
}

using Json = nlohmann::ordered_json;

// Text, since many readers hold numbers in doubles.
std::string fingerprint_text(std::uint64_t value) { return formatted("{:016x}", value); }

template <class Range, class Convert>
Json array_of(const Range& range, Convert convert) {
  Json array = Json::array();
  for (const auto& item : range) array.push_back(convert(item));
  return array;
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json merged(Json first, const Json& second) {
  first.update(second);
  return first;
}

Json json_of(const Stats& stats) {
  return {{"compiled", stats.compiled},
          {"cache_hits", stats.cache_hits},
          {"tuned", stats.tuned},
          {"ptx_fallbacks", stats.ptx_fallbacks}};
}

Json json_of(const TuningKey& key) {
  return {{"device", fingerprint_text(key.device)},
          {"family", fingerprint_text(key.family)},
          {"family_name", or_null(family_named_by(key.family))},
          {"family_version", key.family_version},
          {"operation", fingerprint_text(key.operation)},
          {"type", to_string(key.dtype)},
          {"extents", key.extents}};
}

Json json_of(const Record& record) {
  return {{"kernel", record.kernel},
          {"winner_ns", record.winner_ns},
          {"runner_up_ns", record.runner_up_ns},
          {"samples", record.samples}};
}

Json json_of(const Timing& timing) {
  return {{"name", timing.kernel},
          {"median_ns", timing.median_ns()},
          {"samples", timing.samples_ns.size()}};
}

Json json_of(const Fact& fact) {
  if (const auto* lists = std::get_if<std::vector<Dims>>(&fact.value)) {
    return array_of(*lists, [](const Dims& list) { return array_of(list, std::identity()); });
  }
  const double number = std::get<double>(fact.value);
  return classify(number) != ScalarClass::fractional ? Json(Index(number)) : Json(number);
}

Json plan_json(const PlanReport& report) {
  const Explanation& explanation = report.explanation;
  return merged({{"call", explanation.call},
                 {"device", report.device},
                 {"device_name", explanation.device},
                 {"kernel", explanation.choice.kernel},
                 {"selected_by", to_string(explanation.choice.selected_by)}},
                json_of(report.stats));
}

Json json_of(const ModelScore& score) { return {{"error", score.error}, {"choice", score.choice}}; }

Json json_of(const TableUpdate& update) {
  return {{"file", update.file}, {"written", update.added}, {"records", update.records}};
}

Json json_of(const TunedProblem& problem) {
  Json json = {{"line", problem.line},        {"device", problem.device},
               {"key", json_of(problem.key)}, {"untuned", problem.untuned},
               {"kernel", problem.kernel},    {"speed_up", or_null(problem.speed_up())},
               {"measured", problem.measured}};
  if (!problem.skipped.empty()) json["skipped"] = problem.skipped;
  if (!problem.result) return json;
  const TuningResult& result = *problem.result;
  return merged(
      json, {{"call", result.problem},
             {"device_name", result.device},
             {"winner", result.winner ? json_of(*result.winner) : Json()},
             {"candidates", array_of(result.timings, [](const Timing& t) { return json_of(t); })},
             {"rejected", result.rejected}});
}

void print_json(const Json& json) {
  // File names and tables' text need not be UTF-8.
  print(json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
}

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

// ISO 8601.
std::string utc_text(std::filesystem::file_time_type time) {
  const std::time_t seconds =
      std::chrono::system_clock::to_time_t(std::chrono::file_clock::to_sys(time));
  std::tm fields{};
  char text[64];
  return {text, std::strftime(text, sizeof text, "%FT%TZ", gmtime_r(&seconds, &fields))};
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

// Entries for jit/cuda/rates.hpp or families/common/cpu_rates.hpp.
std::string rates_text(std::span<const FittedArchitecture> architectures) {
  std::string text;
  for (const auto& [capability, devices, times, skipped, model] : architectures) {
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

}  // namespace

void print_explanation(const PlanReport& report, bool as_json) {
  if (!as_json) return print(to_string(report.explanation));
  const Explanation& explanation = report.explanation;
  Json json = plan_json(report);
  json["reasons"] = explanation.choice.reasons;
  json["key"] = explanation.candidates.empty() ? Json() : json_of(explanation.key);
  json["operation"] = explanation.operation;
  json["candidates"] = Json::array();
  json["unfit"] = Json::array();
  for (const auto& [name, unfit, predicted_ns] : explanation.candidates) {
    if (unfit.empty()) {
      json["candidates"].push_back({{"name", name}, {"predicted_ns", predicted_ns}});
    } else {
      json["unfit"].push_back({{"name", name}, {"reason", unfit}});
    }
  }
  for (const Fact& fact : explanation.facts) json[std::string(fact.name)] = json_of(fact);
  json["steps"] = explanation.steps;
  json["workspace_bytes"] = explanation.workspace_bytes;
  print_json(json);
}

void print_run(const PlanReport& report, std::span<const std::filesystem::path> files,
               std::span<const Operand> outputs, bool as_json) {
  std::string text = choice_text(report);
  Json json = plan_json(report);
  json["outputs"] = Json::array();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Layout& layout = outputs[i];
    text += formatted("{}: {}{}\n", files[i].native(), layout.dtype, layout.shape);
    json["outputs"].push_back({{"file", files[i].native()},
                               {"type", to_string(layout.dtype)},
                               {"shape", array_of(layout.shape, std::identity())}});
  }
  as_json ? print_json(json) : print(text);
}

void print_bench(const PlanReport& report, std::span<const Timing> timings, bool all,
                 bool as_json) {
  const Explanation& explanation = report.explanation;
  const Timing& chosen = *std::ranges::find(timings, explanation.choice.kernel, &Timing::kernel);
  Json json = merged(plan_json(report),
                     {{"median_ns", chosen.median_ns()}, {"samples", chosen.samples_ns.size()}});
  TextRows rows{{"  kernel", "median", "fastest", "predicted", "samples"}};
  for (const Timing& timing : timings) {
    const auto found =
        std::ranges::find(explanation.candidates, timing.kernel, &Explanation::Entry::name);
    const double predicted_ns = found != explanation.candidates.end() ? found->predicted_ns : 0;
    if (all)
      json["candidates"].push_back(merged(json_of(timing), {{"predicted_ns", predicted_ns}}));
    rows.push_back({(&timing == &chosen ? "* " : "  ") + timing.kernel,
                    time_text(timing.median_ns()), time_text(std::ranges::min(timing.samples_ns)),
                    duration_text(predicted_ns), formatted("{}", timing.samples_ns.size())});
  }
  if (as_json) return print_json(json);
  print(formatted("{}\n{}\n{}{}", explanation.call, explanation.device, choice_text(report),
                  aligned(rows)));
}

void print_compilation(const PlanReport& report, std::span<const CompiledPart> parts,
                       bool as_json) {
  if (as_json) {
    Json json = plan_json(report);
    json["parts"] = array_of(parts, [](const CompiledPart& part) {
      Json entry = {{"candidate", part.candidate}, {"name", part.name}};
      if (part.code) entry["code"] = *part.code;
      return entry;
    });
    return print_json(json);
  }
  TextRows rows{{"part", "candidate", "kernel"}};
  for (const CompiledPart& part : parts) {
    rows.push_back({formatted("{}", rows.size()), part.candidate, part.name});
  }
  print(choice_text(report) + aligned(rows));
}

void print_fit(std::span<const FittedArchitecture> architectures, bool as_json) {
  if (!as_json) return print(rates_text(architectures));
  const auto efficiency_json = [](const FittedModel::KernelEfficiency& entry) {
    return Json{{"family", entry.family}, {"kernel", entry.kernel}, {"value", entry.value}};
  };
  const auto architecture_json = [&](const FittedArchitecture& fitted) {
    Json rates;
    for (const auto& [name, value] : fitted.model.rates) rates[std::string(name)] = value;
    return Json{
        {"architecture", fitted.capability == 0 ? "cpu" : formatted("sm_{}", fitted.capability)},
        {"devices", fitted.devices},
        {"times", fitted.times},
        {"skipped", fitted.skipped},
        {"before", json_of(fitted.model.before)},
        {"after", json_of(fitted.model.after)},
        {"rates", rates},
        {"efficiencies", array_of(fitted.model.efficiencies, efficiency_json)}};
  };
  print_json({{"architectures", array_of(architectures, architecture_json)}});
}

void print_tuning(const TuneReport& report, bool as_json) {
  if (as_json) {
    Json json =
        report.only ? json_of(*report.only) : Json{{"speed_up", mean_speed_up(report.problems)}};
    json["problems"] = array_of(report.problems, [](const TunedProblem& p) { return json_of(p); });
    json["shard"] = report.shard;
    json["shards"] = report.shards;
    json["table"] = report.table ? json_of(*report.table) : Json();
    return print_json(merged(json, json_of(report.stats)));
  }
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
                    counted(report.stats.tuned, "problem"), kept, mean_speed_up(report.problems));
  print(text + (report.table ? text_of(*report.table) : ""));
}

void print_pack(const Bundle& bundle, const std::optional<std::filesystem::path>& file,
                std::size_t bytes, const Stats& stats, bool as_json) {
  const std::size_t calls = std::ranges::count(bundle.workload, '\n');
  Json json = {{"calls", calls},
               {"kernels", bundle.kernels.size()},
               {"targets", bundle.targets},
               {"bundle", nullptr}};
  std::string text = formatted("{}, {} for {}; {}\n", counted(calls, "call"),
                               counted(bundle.kernels.size(), "kernel"),
                               joined(bundle.targets, "; "), stats_text(stats));
  if (file) {
    json["bundle"] = {{"file", file->native()}, {"bytes", bytes}, {"records", bundle.table.size()}};
    text += formatted("{}: {}, with {}\n", file->native(), size_text(bytes),
                      counted(bundle.table.size(), "record"));
  }
  as_json ? print_json(merged(json, json_of(stats))) : print(text);
}

void print_table(const std::string& stamp, const Table& table, bool as_json) {
  if (as_json) {
    const auto row_json = [](const auto& row) {
      return merged(json_of(row.first), json_of(row.second));
    };
    return print_json({{"stamp", stamp}, {"records", array_of(table, row_json)}});
  }
  TextRows rows{{"device", "family", "version", "operation", "type", "extents", "kernel", "winner",
                 "runner-up", "samples"}};
  for (const auto& [key, record] : table) {
    const std::optional<std::string_view> family = family_named_by(key.family);
    rows.push_back({formatted("{:016x}", key.device),
                    family ? std::string(*family) : formatted("{:016x}", key.family),
                    formatted("{}", key.family_version), formatted("{:016x}", key.operation),
                    formatted("{}", key.dtype), joined_integers(key.extents, "x"),
                    printable(record.kernel), time_text(record.winner_ns),
                    time_text(record.runner_up_ns), formatted("{}", record.samples)});
  }
  print(formatted("{}: {}\n{}", stamp, counted(table.size(), "record"),
                  table.empty() ? "" : aligned(rows)));
}

void print_table_update(const TableUpdate& update, bool as_json) {
  as_json ? print_json(json_of(update)) : print(text_of(update));
}

void print_cache_info(const Store& store, std::uint64_t max_bytes, std::size_t tuning_results,
                      bool as_json) {
  const std::vector<Store::Entry> entries = store.binaries();
  std::uint64_t bytes = 0;
  for (const Store::Entry& entry : entries) bytes += entry.bytes;
  if (as_json) {
    return print_json({{"folder", store.folder() ? Json(store.folder()->string()) : Json()},
                       {"kernels", entries.size()},
                       {"bytes", bytes},
                       {"max_bytes", max_bytes},
                       {"tuning_results", tuning_results}});
  }
  print(aligned({{"folder", store.folder() ? store.folder()->string() : "none: the cache is off"},
                 {"kernels", formatted("{}", entries.size())},
                 {"size", size_text(bytes) + " of " + size_text(max_bytes)},
                 {"tuning results", formatted("{}", tuning_results)}}));
}

void print_cache_listing(std::span<const Store::Entry> entries, bool as_json) {
  if (as_json) {
    const auto entry_json = [](const Store::Entry& entry) -> Json {
      return {
          {"name", entry.name}, {"bytes", entry.bytes}, {"last_used", utc_text(entry.last_used)}};
    };
    return print_json({{"kernels", array_of(entries, entry_json)}});
  }
  TextRows rows;
  for (const auto& entry : entries) {
    rows.push_back({utc_text(entry.last_used), size_text(entry.bytes), printable(entry.name)});
  }
  print(aligned(rows));
}

void print_cache_check(std::size_t kernels, const std::vector<std::string>& damaged, bool as_json) {
  if (as_json) return print_json({{"kernels", kernels}, {"damaged", damaged}});
  std::string text;
  for (const std::string& name : damaged) text += formatted("damaged: {}\n", printable(name));
  print(formatted("{}{}, {} damaged\n", text, counted(kernels, "kernel"), damaged.size()));
}

void print_cache_clearing(std::size_t removed, std::size_t tuning_results_kept, bool as_json) {
  if (as_json) return print_json({{"removed", removed}, {"tuning_results", tuning_results_kept}});
  print(formatted("removed {}, kept {}\n", counted(removed, "file"),
                  counted(tuning_results_kept, "tuning result")));
}

void print_devices(std::span<const FoundDevice> found, std::span<const Dependency> dependencies,
                   bool as_json) {
  if (as_json) {
    const auto device_json = [](const FoundDevice& entry) {
      const Json json = {{"device", to_string(entry.device)}, {"default", entry.is_default}};
      if (!entry.error.empty()) return merged(json, {{"error", entry.error}});
      return merged(json, {{"name", entry.info.name},
                           {"fingerprint", fingerprint_text(device_fingerprint(entry.info))},
                           {"target", entry.info.target},
                           {"units", entry.info.units},
                           {"driver", entry.info.driver}});
    };
    const auto library_json = [](const Dependency& library) -> Json {
      return {{"name", library.name}, {"found", library.found}, {"detail", library.detail}};
    };
    return print_json({{"devices", array_of(found, device_json)},
                       {"libraries", array_of(dependencies, library_json)}});
  }
  TextRows devices{{"  device", "fingerprint", "name"}};
  for (const auto& entry : found) {
    const std::string device = formatted("{} {}", entry.is_default ? '*' : ' ', entry.device);
    if (entry.error.empty()) {
      devices.push_back({device, formatted("{:016x}", device_fingerprint(entry.info)),
                         std::string(entry.info.name)});
    } else {
      devices.push_back({device, entry.error});
    }
  }
  TextRows libraries;
  for (const Dependency& library : dependencies) {
    libraries.push_back({library.name, library.found ? "found" : "missing", library.detail});
  }
  print(aligned(devices) + '\n' + aligned(libraries));
}

void print_selftest(const SelftestReport& report, bool as_json) {
  if (as_json) {
    const auto result_json = [](const SelftestReport::Result& result) {
      Json json = {{"family", result.family},
                   {"kernel", result.kernel},
                   {"outcome", result.outcome()},
                   {"runs", result.passed}};
      if (result.outcome() == "failed") json["reason"] = result.failure;
      if (result.outcome() == "skipped") json["reason"] = result.unfit;
      return json;
    };
    return print_json(merged({{"device", report.device},
                              {"device_name", report.device_name},
                              {"results", array_of(report.results, result_json)},
                              {"passed", report.count("passed")},
                              {"failed", report.count("failed")},
                              {"skipped", report.count("skipped")}},
                             json_of(report.stats)));
  }
  print(formatted("{}, {}; {}, ptx_fallbacks: {}\n{} passed, {} failed, {} skipped\n",
                  report.device, report.device_name, stats_text(report.stats),
                  report.stats.ptx_fallbacks, report.count("passed"), report.count("failed"),
                  report.count("skipped")));
}

std::string_view SelftestReport::Result::outcome() const {
  if (!failure.empty()) return "failed";
  return passed > 0 ? "passed" : "skipped";
}

std::size_t SelftestReport::count(std::string_view outcome) const {
  return std::ranges::count(results, outcome, &Result::outcome);
}

std::string as_line(const SelftestReport::Result& result) {
  std::string detail = counted(result.passed, "run");
  if (result.outcome() == "skipped") detail = result.unfit;
  if (result.outcome() == "failed") detail = result.failure;
  return formatted("{:<8} {} {}: {}\n", result.outcome(), result.family, result.kernel, detail);
}

}  // namespace accy::cli
