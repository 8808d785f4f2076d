#include "runtime/deployment/pack.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "runtime/plan/lower.hpp"
#include "runtime/tuning/check.hpp"
#include "runtime/tuning/probe.hpp"
#include "runtime/workload/text.hpp"
#include "support/cores.hpp"

namespace accy {
namespace {

// Finds every kernel that calls may need where the bundle is used. An architecture is no device
// that a table knows, so the rows of all devices have a say.
class Packer {
 public:
  Packer(Context& context, const Table& inherited, const PackOptions& options)
      : context_(context), options_(options), measured_(context.results.winners()) {
    named_ = context.tables.merged();
    named_.insert(inherited.begin(), inherited.end());
    for (const Table* table : {&named_, &measured_}) {
      for (const auto& [key, record] : *table) devices_.insert(key.device);
    }
  }

  void add(const WorkItem& item) {
    const DeviceInfo& device = item.target.info;
    const CallOptions options{item.call.kernel, item.call.deterministic};
    for (const Signature& signature : calls_of(item)) {
      const std::string line = workload_line(signature, device, options);
      if (lines_.insert(line).second) list_.bundle.workload += line + '\n';
      if (!signature.writes_nothing()) gather(signature, item.target, options);
      if (!options_.every_size) continue;
      for (Outline& outline : Outline::readings_of(signature)) {
        const std::string name = formatted("{} {} {} {}", device.name, outline.text(),
                                           options.kernel, options.deterministic);
        Kind& kind = kinds_.try_emplace(name, Kind{&item, line}).first->second;
        kind.outlines.push_back(std::move(outline));
      }
    }
  }

  // Other sizes come last, since the kernels of any line may serve them.
  PackingList finish(Progress& progress) {
    progress.expect(kinds_.size());
    for (const auto& named : kinds_) {
      const Kind& kind = named.second;
      const WorkItem& item = *kind.item;
      progress.start("other sizes of " + kind.line);
      item.naming_origin([&] {
        cover_every_size(context_, kind.outlines, item.target,
                         {.pinned = item.call.kernel, .deterministic = item.call.deterministic},
                         sources_for(item.target.info));
      });
    }
    list_.bundle.version = accy_version();
    list_.bundle.table.insert(named_.begin(), named_.end());
    return std::move(list_);
  }

 private:
  // Calls that differ only in size, with the item and line of the first.
  struct Kind {
    const WorkItem* item;
    std::string line;
    std::vector<Outline> outlines{};
  };

  // An empty call needs no kernel, but its other sizes do.
  static std::vector<Signature> calls_of(const WorkItem& item) {
    if (item.call.grid.empty()) return {signature_of(item.call, item.target.info)};
    std::vector<Signature> calls;
    for (auto& [point, signature] : signatures_of(Grid(item.call), item.target.info)) {
      calls.push_back(std::move(signature));
    }
    return calls;
  }

  SourceSet& sources_for(const DeviceInfo& device) {
    return list_.by_target.try_emplace(device.target, PackingList::Needs{device})
        .first->second.sources;
  }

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
      if (options_.all_candidates) kernels.insert(candidate->name);
    }
    if (!options.kernel.empty() || options.deterministic) return kernels;

    // For a device that no row is for.
    const Analysis if_checks_fail = analysis.without_checked_kernels();
    kernels.insert({analysis.predicted_best().name, if_checks_fail.predicted_best().name});
    for (const std::uint64_t device : devices_) {
      TuningKey key = analysis.key();
      key.device = device;
      adopt_results(analysis, key);
      // Whether a near row outweighs the model depends on the device.
      const std::vector<Row> rows = rows_near(named_, "", key, analysis.problem_key().weights);
      kernels.insert({nearest_kernel(analysis, rows), nearest_kernel(if_checks_fail, rows)});
    }
    return kernels;
  }

  void gather(const Signature& signature, const Target& target, const CallOptions& options) {
    const DeviceInfo& device = target.info;
    if (!gathered_.emplace(device.name, workload_line(signature, device, options)).second) return;
    SourceSet& sources = sources_for(device);
    std::set<std::string> packed;
    const auto pack_choices = [&](const Analysis& analysis) {
      for (const std::string& kernel : kernels_for(analysis, options)) {
        if (!packed.insert(kernel).second) continue;
        const Candidate& candidate = *analysis.find(kernel);
        const Program program = lower(analysis, candidate);
        for (const Source* source : sources_of(program)) sources.emplace(source->text, *source);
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
  PackOptions options_;
  Table measured_;
  Table named_;
  std::set<std::uint64_t> devices_;
  std::set<TuningKey> adopted_;
  std::set<std::string> lines_;
  std::set<std::pair<std::string, std::string>> gathered_;
  std::map<std::string, Kind> kinds_;
  PackingList list_;
};

}  // namespace

PackingList list_kernels(Context& context, const Workload& workload, const PackOptions& options,
                         Progress& progress) {
  Packer packer(context, workload.table, options);
  for (const WorkItem& item : workload.items) item.naming_origin([&] { packer.add(item); });
  return packer.finish(progress);
}

Bundle compile_bundle(Context& context, PackingList list, Progress& progress) {
  // Few enough for the progress to move, and enough to keep the cores busy.
  const std::size_t at_once = std::size_t{8} * default_thread_count();
  for (const auto& [name, needs] : list.by_target) progress.expect(needs.sources.size());
  for (const auto& [name, needs] : list.by_target) {
    list.bundle.targets.emplace_back(name);
    std::vector<const Source*> sources;
    sources.reserve(needs.sources.size());
    for (const auto& [text, source] : needs.sources) sources.push_back(&source);
    for (std::size_t i = 0; i < sources.size(); ++i) {
      progress.start(formatted("{} for {}", sources[i]->name, name));
      if (i % at_once == 0) {
        context.library.compile(
            std::span(sources).subspan(i, std::min(at_once, sources.size() - i)),
            Target(needs.device));
      }
      list.bundle.kernels.emplace(context.library.stamp(*sources[i], needs.device).text(),
                                  context.library.binary(*sources[i], needs.device));
    }
  }
  return std::move(list.bundle);
}

}  // namespace accy
