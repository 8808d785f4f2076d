// accy fit: from files of times to the cost model's rates.
#include <set>

#include "runtime/tuning/times.hpp"
#include "runtime/workload/flags.hpp"
#include "runtime/workload/text.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/environment.hpp"
#include "tools/cli/reports.hpp"

namespace accy::cli {
namespace {

// The times on CPUs, or on GPUs of one architecture.
struct Measurements {
  std::vector<TimedCall> calls;
  std::map<std::pair<std::string, std::string>, std::size_t> places;  // by device and call
  std::set<std::string> devices;
  std::size_t times = 0;
  std::size_t skipped = 0;

  void add(const TimesRow& row) try {
    const auto [place, is_new] = places.emplace(std::pair(row.device.name, row.call), calls.size());
    if (is_new) {
      const std::vector<std::string> words = split_words(row.call);
      if (words.empty()) refuse("the call is empty");
      calls.push_back({signature_of(parse_call(words), row.device), row.device});
      if (calls.back().signature.writes_nothing()) refuse("the call's output is empty");
    }
    TimedCall& call = calls[place->second];
    // It may have been timed by another version, or be the vendor's.
    const Analysis analysis(call.signature, call.device);
    const Candidate* candidate = analysis.find(row.kernel);
    if (candidate == nullptr || !candidate->unfit.empty()) {
      ++skipped;
      return;
    }
    call.ns.emplace(row.kernel, row.ns);
    devices.emplace(row.device.name);
    ++times;
  } catch (const Error& error) {
    refuse("{}: {}", row.origin, error.what());
  }
};

}  // namespace

void fit_command(const Arguments& arguments) {
  std::map<int, Measurements> by_capability;
  for (const std::filesystem::path& path : arguments.files) {
    for (const TimesRow& row : as_bad_input([&] { return read_times(path); })) {
      by_capability[row.device.cuda.capability].add(row);
    }
  }
  std::vector<FittedArchitecture> architectures;
  for (auto& [capability, measured] : by_capability) {
    std::erase_if(measured.calls, [](const TimedCall& call) { return call.ns.empty(); });
    if (measured.calls.empty()) continue;
    architectures.push_back({capability,
                             {measured.devices.begin(), measured.devices.end()},
                             measured.times,
                             measured.skipped,
                             fit_model(measured.calls)});
  }
  if (architectures.empty()) refuse("there is no time of a candidate that fits its call");
  print_fit(architectures, arguments.json);
}

}  // namespace accy::cli
