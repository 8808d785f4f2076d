// accy compile for many calls: into the cache, and into a bundle.
#include <algorithm>
#include <map>
#include <set>

#include "runtime/tuning/probe.hpp"
#include "runtime/compile/bundle.hpp"
#include "runtime/workload/text.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/environment.hpp"
#include "tools/cli/progress.hpp"
#include "tools/cli/reports.hpp"
#include "tools/cli/workload.hpp"

namespace accy::cli {
namespace {

constexpr std::size_t kCompiledAtOnce = 16;

// Finds every kernel that calls may need where the bundle is used. An architecture is no device
// that a table knows, so the rows of all devices have a say.
class Packer {
 public:
  Packer(Planner& planner, const Table& inherited, bool all)
      : planner_(planner), all_(all), measured_(planner.results().winners()) {
    named_ = planner.tables().merged();
    named_.insert(inherited.begin(), inherited.end());
    for (const Table* table : {&named_, &measured_}) {
      for (const auto& [key, record] : *table) devices_.insert(key.device);
    }
  }

  void add(const WorkItem& item) {
    const CallOptions options{item.call.kernel, item.call.deterministic};
    for (const auto& [point, signature] : signatures_of(Grid(item.call), item.target.info)) {
      const std::string line = workload_line(signature, item.target.info, options);
      if (lines_.insert(line).second) bundle_.workload += line + '\n';
      gather(signature, item.target, options);
    }
  }

  Bundle finish() {
    Progress progress;
    for (const auto& [name, needs] : by_target_) progress.expect(needs.sources.size());
    for (const auto& [name, needs] : by_target_) {
      bundle_.targets.push_back(name);
      std::vector<const Source*> sources;
      sources.reserve(needs.sources.size());
      for (const auto& [stamp, source] : needs.sources) sources.push_back(&source);
      std::size_t done = 0;
      for (const auto& [stamp, source] : needs.sources) {
        progress.start(formatted("{} for {}", source.name, name));
        if (done % kCompiledAtOnce == 0) {
          const std::size_t count = std::min(kCompiledAtOnce, sources.size() - done);
          planner_.library().prefetch(std::span(sources).subspan(done, count), needs.device);
        }
        bundle_.kernels.emplace(stamp, planner_.library().product(source, needs.device));
        ++done;
      }
    }
    bundle_.version = accy_version();
    bundle_.table.insert(named_.begin(), named_.end());
    return std::move(bundle_);
  }

  std::size_t calls() const { return lines_.size(); }

 private:
  struct Needs {
    DeviceInfo device;
    std::map<std::string, Source> sources{};  // by stamp
  };

  // Of what this machine has measured, the bundle takes all that differs from the key only in its
  // device and extents. As here, a current result comes before a table's row, and a stale one
  // after.
  void adopt_results(const Analysis& analysis, TuningKey key) {
    key.extents.clear();
    if (adopted_.insert(key).second) {
      for (auto at = measured_.lower_bound(key); at != measured_.end() && at->first.same_class(key);
           ++at) {
        named_.insert(*at);
      }
    }
    const auto current = planner_.current_result(analysis);
    if (current && current->winner) named_.insert_or_assign(current->key, *current->winner);
  }

  std::set<std::string> kernels_for(const Analysis& analysis, const CallOptions& options) {
    const Target target(analysis.device());
    const Policy policy{.kernel = options.kernel, .deterministic = options.deterministic};
    const Choice here =
        planner_.plan(analysis.signature(), target, policy, Goal::lower).explanation.choice;
    std::set<std::string> kernels{here.kernel, analysis.candidates().back().name};
    for (const Candidate* candidate : analysis.ranked()) {
      if (all_) kernels.insert(candidate->name);
    }
    if (!options.kernel.empty() || options.deterministic) return kernels;

    // For a device that no row is for.
    const Analysis if_checks_fail = analysis.without_checked_kernels();
    kernels.insert({analysis.favourite().name, if_checks_fail.favourite().name});
    for (const std::uint64_t device : devices_) {
      TuningKey key = analysis.key();
      key.device = device;
      adopt_results(analysis, key);
      const Evidence evidence{.rows = rows_near(named_, "", key, analysis.problem_key().weights)};
      kernels.insert({choose(analysis, evidence).kernel, choose(if_checks_fail, evidence).kernel});
    }
    return kernels;
  }

  void gather(const Signature& signature, const Target& target, const CallOptions& options) {
    const DeviceInfo& device = target.info;
    if (!gathered_.emplace(device.name, workload_line(signature, device, options)).second) return;
    Needs& needs = by_target_.try_emplace(device.target, Needs{device}).first->second;
    std::set<std::string> packed;
    const auto pack_choices = [&](const Analysis& analysis) {
      for (const std::string& kernel : kernels_for(analysis, options)) {
        if (!packed.insert(kernel).second) continue;
        const Candidate& candidate = *analysis.find(kernel);
        const Program program = analysis.lower(candidate);
        for (const Source* source : sources_of(program)) {
          const Stamp stamp = planner_.library().stamp(*source, device.kind, device.target);
          needs.sources.emplace(stamp.text(), *source);
        }
        for (const Signature& inner : inner_calls(planner_, analysis, candidate)) {
          gather(inner, target, {.deterministic = options.deterministic});
        }
        if (!candidate.needs_check || !options.kernel.empty()) continue;
        if (const std::optional<Signature> probe = probe_for(analysis, candidate)) {
          gather(*probe, target, {.kernel = kernel, .deterministic = true});
        }
      }
    };
    pack_choices(Analysis(signature, device));
    if (target.backend || !options.kernel.empty()) return;
    // A candidate has the same kernels throughout an architecture, but the choice of one varies.
    for (const DeviceInfo& relative : relatives_of(device)) {
      pack_choices(Analysis(signature, relative));
    }
  }

  Planner& planner_;
  bool all_;
  Table measured_;
  Table named_;
  std::set<std::uint64_t> devices_;
  std::set<TuningKey> adopted_;
  std::set<std::string> lines_;
  std::set<std::pair<std::string, std::string>> gathered_;
  std::map<std::string, Needs> by_target_;
  Bundle bundle_;
};

}  // namespace

void pack_command(const Arguments& arguments) {
  if (arguments.emit || arguments.part) {
    refuse("--emit is for one call and one architecture, without --bundle");
  }
  const std::unique_ptr<Planner> planner = make_planner();
  const Workload workload = read_workload(arguments, *planner);
  if (workload.items.empty()) refuse("{} has no calls", in_quotes(arguments.workload->native()));
  std::optional<OutputFiles> file;
  if (arguments.bundle) file.emplace(std::span(&*arguments.bundle, 1));

  Packer packer(*planner, workload.table, arguments.all);
  for (const WorkItem& item : workload.items) item.naming_origin([&] { packer.add(item); });
  const Bundle bundle = packer.finish();
  PackReport report{packer.calls(), bundle.kernels.size(), bundle.targets, planner->stats()};
  if (file) {
    const std::string bytes = serialize_bundle(bundle);
    file->stage(0, {bytes}, FileUse::code);
    report.bundle = {*arguments.bundle, bytes.size(), bundle.table.size()};
  }
  print_report(report, arguments.json);
  if (file) file->publish();
}

}  // namespace accy::cli
