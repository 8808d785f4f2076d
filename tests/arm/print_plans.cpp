// What a bundle or a table that one host makes needs another host to agree on.
//
//   print_plans ARCH candidates  prints each family's name with each of its candidates'
//   print_plans ARCH calls       prints a workload of each family's random calls
//   print_plans ARCH WORKLOAD    prints each call's tuning key, choice and kernels' sources, hashed
#include <iostream>
#include <set>

#include "runtime/compile/kernel_library.hpp"
#include "runtime/deployment/workload.hpp"
#include "runtime/plan/lower.hpp"
#include "runtime/workload/text.hpp"

namespace accy {
namespace {

std::vector<Signature> random_calls(const Family& family, const DeviceInfo& device, int draws) {
  std::vector<Signature> calls;
  Random random(1);
  for (int draw = 0; draw < draws; ++draw) {
    const Sample sample = family.sample(device, random);
    auto signature = Signature::of_layouts(family, sample.op.view(), sample.layouts, device);
    signature.exact_sizes = draw % 4 == 0;
    if (!signature.writes_nothing()) calls.push_back(std::move(signature));
  }
  return calls;
}

// An op may have a catalog for each kind of call, so this draws many more than selftest does.
void print_candidates(const DeviceInfo& device) {
  for (const Family* family : builtin_families()) {
    std::set<std::string> names;
    for (const Signature& signature : random_calls(*family, device, 500)) {
      const Analysis analysis(signature, device);
      for (const Candidate& candidate : analysis.candidates()) names.insert(candidate.name);
    }
    for (const std::string& name : names) std::cout << family->info().name << ' ' << name << '\n';
  }
}

void print_calls(const DeviceInfo& device) {
  for (const Family* family : builtin_families()) {
    for (const Signature& signature : random_calls(*family, device, 20)) {
      std::cout << workload_line(signature, device, {}) << '\n';
    }
  }
}

void add_sources(const Analysis& analysis, Fingerprint& sources) {
  for (const Candidate& candidate : analysis.candidates()) {
    if (!candidate.unfit.empty()) continue;
    const Program program = lower(analysis, candidate);
    for (const Source* source : sources_of(program)) sources.add(source->text);
  }
}

void print_plans(const DeviceInfo& device, const std::filesystem::path& workload) {
  for (const WorkloadLine& line : read_workload(workload).lines) {
    const Signature signature = signature_of(line.call, device);
    const Analysis analysis(signature, device);
    Fingerprint sources;
    add_sources(analysis, sources);
    add_sources(analysis.generalized(Generality::any_size_and_alignment), sources);
    std::cout << formatted("{}: key {:x}, {}, sources {:x}\n", workload_line(signature, device, {}),
                           analysis.key().fingerprint(), analysis.predicted_best().name,
                           sources.value());
  }
}

}  // namespace
}  // namespace accy

int main(int argc, char** argv) try {
  if (argc != 3) accy::refuse("usage: print_plans ARCH candidates|calls|WORKLOAD");
  const accy::DeviceInfo device = accy::describe_architecture(argv[1]);
  const std::string_view what = argv[2];
  if (what == "candidates") {
    accy::print_candidates(device);
  } else if (what == "calls") {
    accy::print_calls(device);
  } else {
    accy::print_plans(device, what);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
