#include <functional>
#include <nlohmann/json.hpp>

#include "tools/cli/reports.hpp"

namespace accy::cli {
namespace {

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

Json json_of(const ExplainReport& report) {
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
  return json;
}

Json json_of(const RunReport& report) {
  Json json = plan_json(report);
  json["outputs"] = array_of(report.outputs, [](const auto& output) -> Json {
    const auto& [file, layout] = output;
    return {{"file", file},
            {"type", to_string(layout.dtype)},
            {"shape", array_of(layout.shape, std::identity())}};
  });
  return json;
}

Json json_of(const BenchReport& report) {
  Json json = plan_json(report);
  json["median_ns"] = report.chosen().median_ns();
  json["samples"] = report.chosen().samples_ns.size();
  if (!report.all) return json;
  json["candidates"] = array_of(report.timings, [&](const Timing& timing) {
    return merged(json_of(timing), {{"predicted_ns", report.predicted_ns(timing)}});
  });
  return json;
}

Json json_of(const ModelScore& score) { return {{"error", score.error}, {"choice", score.choice}}; }

Json json_of(const FitReport& report) {
  const auto efficiency_json = [](const FittedModel::KernelEfficiency& entry) {
    return Json{{"family", entry.family}, {"kernel", entry.kernel}, {"value", entry.value}};
  };
  const auto architecture_json = [&](const FitReport::Architecture& fitted) {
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
  return {{"architectures", array_of(report.architectures, architecture_json)}};
}

Json json_of(const CompileReport& report) {
  Json json = plan_json(report);
  json["parts"] = array_of(report.parts, [](const CompileReport::Part& part) {
    Json entry = {{"candidate", part.candidate}, {"name", part.name}};
    if (part.code) entry["code"] = *part.code;
    return entry;
  });
  return json;
}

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

Json json_of(const TuneReport& report) {
  Json json = report.only ? json_of(*report.only) : Json{{"speed_up", report.speed_up()}};
  json["problems"] = array_of(report.problems, [](const TunedProblem& p) { return json_of(p); });
  json["shard"] = report.shard;
  json["shards"] = report.shards;
  json["table"] = report.table ? json_of(*report.table) : Json();
  return merged(json, json_of(report.stats));
}

Json json_of(const PackReport& report) {
  Json json = {{"calls", report.calls},
               {"kernels", report.kernels},
               {"targets", report.targets},
               {"bundle", nullptr}};
  if (const auto& file = report.bundle) {
    json["bundle"] = {{"file", file->name}, {"bytes", file->bytes}, {"records", file->records}};
  }
  return merged(json, json_of(report.stats));
}

Json json_of(const TableReport& report) {
  return {{"stamp", report.stamp}, {"records", array_of(report.table, [](const auto& row) {
                                      return merged(json_of(row.first), json_of(row.second));
                                    })}};
}

Json json_of(const CacheReport& report) {
  return {{"folder", report.folder ? Json(report.folder->string()) : Json()},
          {"kernels", report.kernels},
          {"bytes", report.bytes},
          {"max_bytes", report.max_bytes},
          {"tuning_results", report.tuning_results}};
}

Json json_of(const CacheListing& listing) {
  const auto entry_json = [](const CacheListing::Entry& entry) -> Json {
    return {{"name", entry.name}, {"bytes", entry.bytes}, {"last_used", entry.last_used}};
  };
  return {{"kernels", array_of(listing.entries, entry_json)}};
}

Json json_of(const CacheCheck& check) {
  return {{"kernels", check.kernels}, {"damaged", check.damaged}};
}

Json json_of(const CacheClearing& clearing) {
  return {{"removed", clearing.removed}, {"tuning_results", clearing.tuning_results_kept}};
}

Json json_of(const DevicesReport& report) {
  const auto device_json = [](const DevicesReport::Entry& entry) {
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
  return {{"devices", array_of(report.devices, device_json)},
          {"libraries", array_of(report.libraries, library_json)}};
}

Json json_of(const SelftestReport& report) {
  const auto result_json = [](const SelftestReport::Result& result) {
    Json json = {{"family", result.family},
                 {"kernel", result.kernel},
                 {"outcome", result.outcome()},
                 {"runs", result.passed}};
    if (result.outcome() == "failed") json["reason"] = result.failure;
    if (result.outcome() == "skipped") json["reason"] = result.unfit;
    return json;
  };
  return merged({{"device", report.device},
                 {"device_name", report.device_name},
                 {"results", array_of(report.results, result_json)},
                 {"passed", report.count("passed")},
                 {"failed", report.count("failed")},
                 {"skipped", report.count("skipped")}},
                json_of(report.stats));
}

}  // namespace

std::string as_json(const Report& report) {
  const Json json = std::visit([](const auto& found) { return json_of(found); }, report);
  // File names and tables' text need not be UTF-8.
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace accy::cli
