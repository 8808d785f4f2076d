// What a bundle loses at sizes that were not recorded, beside the same call with a compiler.
#include "support/file.hpp"
#include "tools/bench/peers/library.hpp"
#include "tools/bench/planning/candidates.hpp"
#include "tools/bench/planning/dry_bundle.hpp"
#include "tools/bench/planning/grids.hpp"

namespace accy::bench {
namespace {

constexpr Index kMostElements = Index{1} << 20;

const std::vector<CallArguments>& lines() {
  static const std::vector<CallArguments> all =
      calls_of(read_file(ACCY_SOURCE_DIR "/tools/bench/planning/bundle.txt", 1 << 20));
  return all;
}

Context& compiling_context(int threads) {
  static auto* const contexts = new std::map<int, Context>;
  const Config config{
      .cache_dir = build_folder() / "bench-cache", .tune = Tune::off, .threads = threads};
  return contexts->try_emplace(threads, config).first->second;
}

DryBundle& bundle_of(std::size_t line, int threads) {
  static auto* const bundles = new std::map<std::pair<std::size_t, int>, DryBundle>;
  const Target target(compiling_context(threads).backend(cpu()));
  return bundles->try_emplace({line, threads}, lines()[line], target).first->second;
}

// Only the kernels that the bundle would run are compiled.
class BundleContest : public Contest {
 public:
  BundleContest(const Signature& call, DryBundle& bundle, Context& context)
      : target_(context.backend(cpu())),
        subject_(seeded_subject(call, target_)),
        compiled_(load_checked(context, call, target_, {})),
        bundled_(load_choice(bundle.plan(call, target_.info), context)) {
    const auto timer = [this](const Executable& executable) -> Timer {
      return [this, &executable](int runs) { return runs * subject_.time(executable, runs); };
    };
    effort = {.sample_ns = 300e3, .most_rounds = 15, .seconds = 0.05};
    accy.time = timer(bundled_);
    peers.push_back({"accy with a compiler", "", timer(compiled_), [this] {
                       return subject_.verify(compiled_).empty() &&
                              subject_.verify(bundled_).empty();
                     }});
  }

 private:
  Executable load_choice(PlannedCall call, Context& context) {
    for_each_call(call, [&](PlannedCall& each) {
      each.has_code = false;
      add_note(each.missing
                   ? formatted("{} for {}", each.choice.kernel, each.missing->choice.kernel)
                   : each.choice.kernel);
    });
    check_and_load(context, call, target_, Goal::load);
    return {call, target_};
  }

  Target target_;
  Subject subject_;
  Executable compiled_;
  Executable bundled_;
};

Problem draw_other_size(Generator& generator, int number) {
  const std::size_t line = number % lines().size();
  const DeviceInfo& device = compiling_context(1).backend(cpu())->info();
  Random random(generator());
  const Signature call =
      call_at_random(Outline(signature_of(lines()[line], device)), device, random, kMostElements);
  return {std::string(call.op.view().name), name_of(call, device), [=](const Setting& setting) {
            return std::make_unique<BundleContest>(call, bundle_of(line, setting.threads),
                                                   compiling_context(setting.threads));
          }};
}

// The seed is kept for published figures, so fit nothing to these problems: use 'random bundle'.
void list_other_sizes(Problems& problems) {
  Generator random(20261231);
  for (int i = 0; i < 8 * std::ssize(lines()); ++i) problems.push_back(draw_other_size(random, i));
}

const Registration kBundle({.name = "bundle",
                            .about = "a bundle at sizes that were not recorded, beside a compiler",
                            .list = list_other_sizes,
                            .draw = draw_other_size,
                            .on_request = true});

}  // namespace
}  // namespace accy::bench
