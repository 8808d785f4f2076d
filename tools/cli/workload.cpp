#include "tools/cli/workload.hpp"

#include <algorithm>

#include "runtime/compile/bundle.hpp"
#include "runtime/workload/text.hpp"
#include "runtime/base/file_kind.hpp"
#include "tools/cli/call_signature.hpp"
#include "tools/cli/environment.hpp"

namespace accy::cli {
namespace {

struct Line {
  std::string origin;
  CallArguments call;
};

std::vector<Line> parse_lines(std::string_view text, const std::string& source) {
  std::vector<Line> lines;
  std::string origin = source;
  try {
    int number = 0;
    for (const std::string_view line : workload_lines(text)) {
      origin = formatted("{} line {}", source, ++number);
      if (std::vector<std::string> words = split_words(line); !words.empty()) {
        lines.push_back({origin, parse_call(std::move(words))});
      }
    }
  } catch (const Error& error) {
    refuse("{}: {}", origin, error.what());
  }
  return lines;
}

// The op's own grid, with what the command says instead of what that says.
std::vector<Line> default_grid(const Arguments& arguments) {
  const Family::Info& info = arguments.family->info();
  if (info.grid.empty()) refuse("give its inputs, as it has no grid of its own");
  std::vector<Line> lines;
  for (const std::string_view text : split(info.grid, '\n')) {
    CallArguments call = parse_call(split_words(formatted("{} {}", info.name, text)));
    for (const std::size_t field : arguments.given_fields) {
      call.op.set(field, arguments.op.view().fields[field]);
      std::erase_if(call.lettered_fields, [&](const auto& item) { return item.first == field; });
    }
    std::ranges::copy(arguments.lettered_fields, std::back_inserter(call.lettered_fields));
    if (arguments.dtype) call.dtype = arguments.dtype;
    if (!arguments.grid.empty()) call.grid = arguments.grid;
    call.in_place = arguments.in_place;
    call.prepared = arguments.prepared;
    lines.push_back({formatted("its grid {}", in_quotes(text)), std::move(call)});
  }
  return lines;
}

std::vector<Line> lines_of(const Arguments& arguments, Table& table) {
  if (!arguments.workload) {
    if (!arguments.inputs.empty()) return {{"", arguments}};
    return default_grid(arguments);
  }
  if (!arguments.grid.empty()) refuse("in a workload, --grid belongs on a line");
  const std::filesystem::path& path = *arguments.workload;
  std::string text = as_bad_input([&] { return read_bundle_or_other(path, kMaxWorkloadBytes); });
  if (is_bundle(text)) {
    Bundle bundle = parse_bundle(text, path);
    table = std::move(bundle.table);
    text = std::move(bundle.workload);
  } else if (const auto kind = file_kind(text); kind && !text.empty()) {
    refuse(
        "{} is {}, not a workload; give a text file of calls, as ACCY_RECORD writes, or a bundle",
        in_quotes(path.native()), *kind);
  }
  return parse_lines(text, in_quotes(path.native()));
}

}  // namespace

Workload read_workload(const Arguments& arguments, Planner& planner, int gpu) {
  Workload workload;
  const std::vector<Line> lines = lines_of(arguments, workload.table);
  const auto at_hand = [&](const CallArguments& call) {
    Device device = call.device ? *call.device : default_device();
    if (device.kind() == Device::Kind::cuda && !call.device_is_numbered) device = cuda(gpu);
    return std::pair(to_string(device), Target(planner.backend(device)));
  };

  std::vector<std::pair<std::string, Target>> named;
  for (const std::string& name : arguments.architectures) {
    const Target target(architecture_named(name, arguments.device));
    named.emplace_back(target.info.target, target);
  }
  if (named.empty() && arguments.device) named.push_back(at_hand(arguments));

  // A target takes the lines for its kind of device; or all, if the workload was made on another.
  const auto is_for = [](const Line& line, Device::Kind kind) {
    return line.call.device && line.call.device->kind() == kind;
  };
  std::vector<bool> takes_all;
  takes_all.reserve(named.size());
  for (const auto& entry : named) {
    takes_all.push_back(std::ranges::none_of(
        lines, [&](const Line& line) { return is_for(line, entry.second.info.kind); }));
  }
  for (Line line : lines) {
    line.call.deterministic |= arguments.deterministic || planner.settings().deterministic;
    const std::size_t before = workload.items.size();
    for (std::size_t i = 0; i < named.size(); ++i) {
      const auto& [place, target] = named[i];
      const bool native = !line.call.device || is_for(line, target.info.kind);
      if (!native && !takes_all[i]) continue;
      workload.items.push_back({line.origin, line.call, place, target});
      if (!native) workload.items.back().call.kernel.clear();
    }
    if (workload.items.size() > before) continue;
    WorkItem item{line.origin, line.call, "", Target(DeviceInfo{})};
    std::tie(item.place, item.target) = item.naming_origin([&] { return at_hand(line.call); });
    workload.items.push_back(std::move(item));
  }
  return workload;
}

std::optional<Signature> signature_at(const Grid& grid, const Grid::Point& point,
                                      const DeviceInfo& device) try {
  Signature signature = signature_of(grid.call_at(point), device);
  return signature.writes_nothing() ? std::nullopt : std::optional(std::move(signature));
} catch (const Error& error) {
  if (error.code() != ErrorCode::invalid_argument || point.empty()) throw;
  return std::nullopt;
}

std::vector<std::pair<Grid::Point, Signature>> signatures_of(const Grid& grid,
                                                             const DeviceInfo& device) {
  const std::vector<Grid::Point> points = grid.points();
  std::vector<std::pair<Grid::Point, Signature>> all;
  for (const Grid::Point& point : points) {
    if (auto signature = signature_at(grid, point, device)) {
      all.emplace_back(point, std::move(*signature));
    }
  }
  if (all.empty() && !points.back().empty()) signature_of(grid.call_at(points.back()), device);
  return all;
}

std::vector<Signature> inner_calls(const Planner& planner, const Analysis& analysis,
                                   const Candidate& candidate) {
  std::vector<Signature> signatures;
  for (const Step& step : analysis.lower(candidate).steps) {
    const auto* call = std::get_if<Call>(&step);
    if (call == nullptr) continue;
    Signature inner = inner_signature(planner.family(call->op.view().name), *call,
                                      analysis.signature(), analysis.device());
    if (!inner.writes_nothing()) signatures.push_back(std::move(inner));
  }
  return signatures;
}

}  // namespace accy::cli
