#include "runtime/deployment/workload.hpp"

#include <algorithm>

#include "runtime/base/bytes.hpp"
#include "runtime/plan/lower.hpp"
#include "runtime/workload/flags.hpp"
#include "runtime/workload/text.hpp"

namespace accy {

WorkloadFile read_workload(const std::filesystem::path& path) {
  WorkloadFile file;
  const std::string name = in_quotes(path.native());
  std::string text = read_bundle_or_other(path, kMaxWorkloadBytes);
  if (is_bundle(text)) {
    Bundle bundle = parse_bundle(text, path);
    file.table = std::move(bundle.table);
    text = std::move(bundle.workload);
  } else if (const auto kind = file_kind(text); kind && !text.empty()) {
    refuse(
        "{} is {}, not a workload; give a text file of calls, as ACCY_RECORD writes, or a bundle",
        name, *kind);
  }
  std::string origin = name;
  try {
    int number = 0;
    for (const std::string_view line : workload_lines(text)) {
      origin = formatted("{} line {}", name, ++number);
      if (const std::vector<std::string> words = split_words(line); !words.empty()) {
        file.lines.push_back({origin, parse_call(words)});
      }
    }
  } catch (const Error& error) {
    refuse("{}: {}", origin, error.what());
  }
  return file;
}

Workload assign_targets(Context& context, WorkloadFile file, const Destinations& destinations) {
  // A target takes the lines for its kind of device; or all, if the workload was made on another.
  struct Named {
    std::string place;
    Target target;
    bool takes_all;
  };
  const auto is_for = [](const WorkloadLine& line, const Target& target) {
    return line.call.device && line.call.device->kind() == target.info.kind;
  };
  std::vector<Named> named;
  const auto add = [&](const std::string& place, const Target& target) {
    const auto is_native = [&](const WorkloadLine& line) { return is_for(line, target); };
    named.push_back({place, target, std::ranges::none_of(file.lines, is_native)});
  };
  for (const std::string& name : destinations.architectures) {
    const Target target(architecture_named(name, destinations.device));
    add(std::string(target.info.target), target);
  }
  if (named.empty() && destinations.device) {
    add(to_string(*destinations.device), context.backend(*destinations.device));
  }

  Workload workload{{}, std::move(file.table)};
  for (WorkloadLine& line : file.lines) {
    CallArguments& call = line.call;
    call.deterministic |= context.settings.deterministic;
    const std::size_t before = workload.items.size();
    for (const auto& [place, target, takes_all] : named) {
      const bool native = !call.device || is_for(line, target);
      if (!native && !takes_all) continue;
      workload.items.push_back({line, place, target});
      if (!native) workload.items.back().call.kernel.clear();
    }
    if (workload.items.size() > before) continue;
    Device device = call.device ? *call.device : default_device();
    if (device.kind() == Device::Kind::cuda && !call.device_is_numbered) {
      device = cuda(destinations.gpu);
    }
    workload.items.push_back(
        {line, to_string(device), line.naming_origin([&] { return context.backend(device); })});
  }
  return workload;
}

Device default_device() {
  const std::vector<Device> devices = available_devices();
  return devices.size() > 1 ? devices[1] : cpu();
}

DeviceInfo architecture_named(std::string_view name, std::optional<Device> device) {
  DeviceInfo info = describe_architecture(name);
  if (device && device->kind() != info.kind) {
    refuse("--arch {} is not an architecture of --device {}", in_quotes(name), *device);
  }
  return info;
}

std::vector<Signature> calls_made_by(const Context& context, const Analysis& analysis,
                                     const Candidate& candidate) {
  std::vector<Signature> calls = inner_calls(context, analysis, lower(analysis, candidate));
  std::erase_if(calls, [](const Signature& call) { return call.writes_nothing(); });
  return calls;
}

}  // namespace accy
