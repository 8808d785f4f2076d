#include "runtime/deployment/pack.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "runtime/plan/lower.hpp"
#include "runtime/tuning/check.hpp"
#include "runtime/tuning/probe.hpp"
#include "runtime/workload/text.hpp"

namespace accy {
namespace {

constexpr std::size_t kCompiledAtOnce = 16;

// Finds every kernel that calls may need where the bundle is used. An architecture is no device
// that a table knows, so the rows of all devices have a say.
class Packer {
 public:
  Packer(Context& context, const Table& inherited, bool all)
      : context_(context), all_(all), measured_(context.results.winners()) {
    named_ = context.tables.merged();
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

  Bundle finish(Progress& progress) {
    for (const auto& [name, needs] : by_target_) progress.expect(needs.sources.size());
    for (const auto& [name, needs] : by_target_) {
      bundle_.targets.emplace_back(name);
      std::vector<const Source*> sources;
      sources.reserve(needs.sources.size());
      for (const auto& [stamp, source] : needs.sources) sources.push_back(&source);
      std::size_t done = 0;
      for (const auto& [stamp, source] : needs.sources) {
        progress.start(formatted("{} for {}", source.name, name));
        if (done % kCompiledAtOnce == 0) {
          const std::size_t count = std::min(kCompiledAtOnce, sources.size() - done);
          context_.library.compile(std::span(sources).subspan(done, count), Target(needs.device));
        }
        bundle_.kernels.emplace(stamp, context_.library.binary(source, needs.device));
        ++done;
      }
    }
    bundle_.version = accy_version();
    bundle_.table.insert(named_.begin(), named_.end());
    return std::move(bundle_);
  }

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
    const auto current = current_result(context_, analysis);
    if (current && current->winner) named_.insert_or_assign(current->key, *current->winner);
  }

  std::set<std::string> kernels_for(const Analysis& analysis, const CallOptions& options) {
    const Target target(analysis.device());
    const Policy policy{.pinned = options.kernel, .deterministic = options.deterministic};
    const Choice here =
        plan_checked(context_, analysis.signature(), target, policy, Goal::lower).choice;
    std::set<std::string> kernels{here.kernel, analysis.candidates().back().name};
    for (const Candidate* candidate : analysis.ranked()) {
      if (all_) kernels.insert(candidate->name);
    }
    if (!options.kernel.empty() || options.deterministic) return kernels;

    // For a device that no row is for.
    const Analysis if_checks_fail = analysis.without_checked_kernels();
    kernels.insert({analysis.predicted_best().name, if_checks_fail.predicted_best().name});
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
        const Program program = lower(analysis, candidate);
        for (const Source* source : sources_of(program)) {
          const Stamp stamp = context_.library.stamp(*source, device);
          needs.sources.emplace(stamp.text(), *source);
        }
        for (const Signature& inner : calls_made_by(context_, analysis, candidate)) {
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

  Context& context_;
  bool all_;
  Table measured_;
  Table named_;
  std::set<std::uint64_t> devices_;
  std::set<TuningKey> adopted_;
  std::set<std::string> lines_;
  std::set<std::pair<std::string, std::string>> gathered_;
  std::map<std::string_view, Needs> by_target_;
  Bundle bundle_;
};

}  // namespace

Bundle pack_workload(Context& context, const Workload& workload, bool all_candidates,
                     Progress& progress) {
  Packer packer(context, workload.table, all_candidates);
  for (const WorkItem& item : workload.items) item.naming_origin([&] { packer.add(item); });
  return packer.finish(progress);
}

}  // namespace accy
