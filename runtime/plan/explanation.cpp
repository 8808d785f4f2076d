#include "runtime/plan/explanation.hpp"

#include <algorithm>

namespace accy {
namespace {

std::string fact_text(const Fact& fact) {
  if (const auto* number = std::get_if<double>(&fact.value)) return formatted("{}", *number);
  std::vector<std::string> lists;
  for (const Dims& list : std::get<std::vector<Dims>>(fact.value)) lists.push_back(to_string(list));
  return formatted("[{}]", joined(lists));
}

}  // namespace

std::string_view to_string(SelectedBy selected_by) {
  constexpr std::string_view kNames[] = {"pin",     "tuned", "table",
                                         "nearest", "model", "last_resort"};
  return kNames[static_cast<int>(selected_by)];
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
