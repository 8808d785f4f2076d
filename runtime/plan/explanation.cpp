#include "runtime/plan/explanation.hpp"

#include <algorithm>

#include "runtime/plan/executable.hpp"

namespace accy {
namespace {

std::string fact_text(const Fact& fact) {
  if (const auto* number = std::get_if<double>(&fact.value)) return formatted("{}", *number);
  std::vector<std::string> lists;
  for (const Dims& list : std::get<std::vector<Dims>>(fact.value)) lists.push_back(to_string(list));
  return formatted("[{}]", joined(lists));
}

std::string step_text(const Step& step, const DeviceInfo& device) {
  if (const auto* fill = std::get_if<Fill>(&step)) return formatted("fill {} bytes", fill->bytes);
  if (const auto* loop = std::get_if<Repeat>(&step))
    return formatted("repeat {} times", loop->count);
  if (std::holds_alternative<EndRepeat>(step)) return "end of repeat";
  if (const auto* call = std::get_if<HostCall>(&step)) return formatted("call {}", call->name);
  const auto& [source, geometry, arguments] = std::get<Launch>(step);
  if (!device.is_cuda()) return "run " + source.name;
  return formatted("launch {} in {} blocks of {} threads", source.name, geometry.blocks,
                   geometry.threads);
}

}  // namespace

Explanation explain(const PlannedCall& call, const DeviceInfo& device) {
  Explanation explanation{.call = to_string(*call.signature),
                          .device = std::string(device.name),
                          .choice = call.choice,
                          .facts = call.program.facts,
                          .workspace_bytes = workspace_bytes_for(scratch_bytes(call))};
  if (!call.analysis) return explanation;
  const Analysis& analysis = *call.analysis;
  explanation.operation = analysis.problem_key().operation;
  explanation.key = analysis.key();
  for (const Candidate* candidate : analysis.ranked()) {
    explanation.candidates.push_back({candidate->name, "", candidate->predicted_ns});
  }
  for (const Candidate& candidate : analysis.candidates()) {
    if (!candidate.unfit.empty())
      explanation.candidates.push_back({candidate.name, candidate.unfit});
  }
  auto inner = call.inner.begin();
  for (const Step& step : call.program.steps) {
    if (std::holds_alternative<Call>(step)) {
      explanation.steps.push_back(formatted("{} with {}", *inner->signature, inner->choice.kernel));
      ++inner;
    } else {
      explanation.steps.push_back(step_text(step, device));
    }
  }
  return explanation;
}

std::string to_string(const Explanation& explanation) {
  std::string text;
  const auto section = [&](std::string_view title, const std::vector<std::string>& lines) {
    for (const std::string& line : lines) {
      text += formatted("{:<11} {}\n", &line == lines.data() ? title : "", line);
    }
  };
  const TuningKey& key = explanation.key;
  const Choice& choice = explanation.choice;
  section("call", {explanation.call});
  section("device", {explanation.device});
  if (!explanation.candidates.empty()) {
    section("key", {formatted("{} {}, {}", key.dtype, Dims(key.extents), explanation.operation),
                    formatted("device {:016x}, family {:016x} version {}, operation {:016x}",
                              key.device, key.family, key.family_version, key.operation)});
  }
  section("kernel",
          {formatted("{}, selected by {}", choice.kernel, to_string(choice.selected_by))});
  section("why", choice.reasons);

  std::size_t width = 0;
  for (const auto& entry : explanation.candidates) width = std::max(width, entry.name.size());
  std::vector<std::string> candidates;
  candidates.reserve(explanation.candidates.size());
  for (const auto& entry : explanation.candidates) {
    candidates.push_back(
        formatted("{} {:<{}}  {}", entry.name == choice.kernel ? '*' : ' ', entry.name, width,
                  entry.unfit.empty() ? "predicted " + duration_text(entry.predicted_ns)
                                      : "unfit: " + entry.unfit));
  }
  section("candidates", candidates);
  for (const Fact& fact : explanation.facts) section(fact.name, {fact_text(fact)});
  section("steps", explanation.steps);
  section("workspace", {formatted("{} bytes", explanation.workspace_bytes)});
  return text;
}

}  // namespace accy
