// The commands about this machine.
#include <algorithm>
#include <stdexcept>

#include "tools/cli/commands.hpp"
#include "tools/cli/environment.hpp"
#include "tools/cli/reports.hpp"

namespace accy::cli {

void devices_command(const Arguments& arguments) {
  const int threads = read_settings().threads;
  const std::vector<Dependency> libraries = dependencies();
  std::vector<FoundDevice> devices;
  for (const Device device :
       arguments.device ? std::vector{*arguments.device} : available_devices()) {
    FoundDevice entry{device, device == default_device()};
    try {
      entry.info = open_backend(device, threads)->info();
    } catch (const Error& error) {
      if (arguments.device) throw;
      entry.error = error.what();
    }
    devices.push_back(std::move(entry));
  }
  print_devices(devices, libraries, arguments.json);
}

void selftest_command(const Arguments& arguments) {
  const auto dispatcher = make_dispatcher();
  Context& context = dispatcher->context();
  const Device device = arguments.device ? *arguments.device : default_device();
  const Target target(context.backend(device));
  SelftestOptions options = arguments.selftest;
  options.seed = arguments.seed;
  options.kernel = arguments.kernel;
  if (arguments.trace && !arguments.json) {
    options.before_call = [](const std::string& kernel, const Signature& call) {
      print(formatted("running  {} on {}\n", kernel, to_string(call)));
    };
  }

  SelftestReport report{to_string(device), std::string(target.info.name)};
  for (const Family* family : builtin_families()) {
    if (!arguments.families.empty() && std::ranges::count(arguments.families, family) == 0)
      continue;
    options.on_verdict = [&](const Verdict& verdict) {
      report.results.push_back({verdict, family->info().name});
      if (!arguments.json) print(as_line(report.results.back()));
    };
    try {
      selftest(context, *family, target, options);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::device_lost) throw;
      options.on_verdict({.kernel = "(device lost)", .failure = error.what()});
      break;
    }
  }
  if (report.results.empty() && !options.without.empty()) {
    refuse("--without: no candidate is left on {} without {}", device, in_quotes(options.without));
  }
  if (report.results.empty()) {
    refuse("--kernel: no candidate on {} has {} in its name", device, in_quotes(arguments.kernel));
  }

  report.stats = context.stats();
  print_selftest(report, arguments.json);
  if (report.count("failed") != 0) throw std::runtime_error("the selftest failed");
}

}  // namespace accy::cli
