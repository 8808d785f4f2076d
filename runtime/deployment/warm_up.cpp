#include "runtime/deployment/warm_up.hpp"

#include "runtime/deployment/workload.hpp"
#include "runtime/tuning/check.hpp"

namespace accy {

void warm_up(Context& context, const std::filesystem::path& workload_file) {
  const Workload workload = assign_targets(context, read_workload(workload_file), {});
  std::vector<std::pair<const WorkItem*, PlannedCall>> calls;
  for (const WorkItem& item : workload.items) {
    item.naming_origin([&] {
      for (auto& [point, signature] : signatures_of(Grid(item.call), item.target.info)) {
        calls.emplace_back(&item, plan_call(context, std::move(signature), item.target.info,
                                            {.pinned = item.call.kernel,
                                             .deterministic = item.call.deterministic}));
      }
    });
  }

  std::map<std::shared_ptr<Backend>, std::vector<const Source*>> sources;
  for (const auto& [item, call] : calls) {
    std::ranges::copy(sources_of(call), std::back_inserter(sources[item->target.backend]));
  }
  // A kernel that cannot be had is left to its own call, which may have another.
  for (const auto& [backend, needed] : sources) context.library.compile(needed, Target(backend));
  for (auto& planned : calls) {
    const WorkItem& item = *planned.first;
    item.naming_origin([&] { check_and_load(context, planned.second, item.target, Goal::load); });
  }
}

}  // namespace accy
