// The commands about this machine.
#include <algorithm>
#include <stdexcept>

#include "tools/cli/commands.hpp"
#include "tools/cli/environment.hpp"
#include "tools/cli/reports.hpp"

namespace accy::cli {

void devices_command(const Arguments& arguments) {
  const int threads = read_settings().threads;
  DevicesReport report{{}, dependencies()};
  for (const Device device :
       arguments.device ? std::vector{*arguments.device} : available_devices()) {
    DevicesReport::Entry entry{device, device == default_device()};
    try {
      entry.info = open_backend(device, threads)->info();
    } catch (const Error& error) {
      if (arguments.device) throw;
      entry.error = error.what();
    }
    report.devices.push_back(std::move(entry));
  }
  print_report(report, arguments.json);
}

void selftest_command(const Arguments& arguments) {
  const std::unique_ptr<Planner> planner = make_planner();
  const Device device = arguments.device ? *arguments.device : default_device();
  const Target target(planner->backend(device));
  const SelftestOptions options{arguments.runs,  arguments.seed,    arguments.kernel,
                                arguments.exact, arguments.repeats, arguments.pass_over};

  SelftestReport report{to_string(device), target.info.name};
  const auto record = [&](const Family& family, const Verdict& verdict) {
    report.results.push_back({verdict, family.info().name});
    if (!arguments.json) print(as_line(report.results.back()));
  };
  for (const Family* family : builtin_families()) {
    if (!arguments.families.empty() && std::ranges::count(arguments.families, family) == 0)
      continue;
    std::vector<Verdict> verdicts;
    try {
      verdicts = selftest(*planner, *family, target, options);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::device_lost) throw;
      record(*family, {.kernel = "(device lost)", .failure = error.what()});
      break;
    }
    for (const Verdict& verdict : verdicts) record(*family, verdict);
  }
  if (report.results.empty()) {
    refuse("--kernel: no candidate on {} has {} in its name", device, in_quotes(arguments.kernel));
  }

  report.stats = planner->stats();
  print_report(report, arguments.json);
  if (report.count("failed") != 0) throw std::runtime_error("the selftest failed");
}

}  // namespace accy::cli
