// A model's cold start: its kernels compiled by warm_up, beside one by one as its calls come.
#include "runtime/deployment/warm_up.hpp"

#include "runtime/deployment/workload.hpp"
#include "runtime/tuning/check.hpp"
#include "runtime/workload/flags.hpp"
#include "tools/bench/problem.hpp"

namespace accy::bench {
namespace {

void load_one_by_one(Context& context, const std::filesystem::path& workload) {
  for (const WorkItem& item : assign_targets(context, read_workload(workload), {}).items) {
    load_checked(context, signature_of(item.call, item.target.info), item.target, {});
  }
}

std::unique_ptr<Contest> cold_start_contest(const Setting& setting) {
  const auto from_cold =
      [threads = setting.threads](void (*load)(Context&, const std::filesystem::path&)) {
        return timed([=] {
          Context context(Config{.cache_dir = "off", .tune = Tune::off, .threads = threads});
          load(context, ACCY_SOURCE_DIR "/tools/bench/planning/model.txt");
        });
      };
  auto contest = std::make_unique<Contest>();
  contest->effort.sample_ns = 0;
  contest->accy.time = from_cold(warm_up);
  contest->peers.push_back({"one by one", "", from_cold(load_one_by_one)});
  return contest;
}

void list_cold_starts(Problems& problems) {
  problems.push_back({"a model's kernels", "SmolLM2-135M f16", cold_start_contest});
}

const Registration kWarmUp({.name = "warm-up",
                            .about = "a cold start by warm_up, beside one call at a time",
                            .list = list_cold_starts,
                            .on_request = true});

}  // namespace
}  // namespace accy::bench
