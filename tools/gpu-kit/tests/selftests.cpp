#include <algorithm>
#include <future>

#include "tools/gpu-kit/tests/tests.hpp"

namespace accy::gpu_kit {
namespace {

// Hopper's kernels run apart, so that one that hangs or faults takes no others with it.
constexpr std::string_view kApart = "wgmma";
constexpr std::string_view kVendor = "vendor";

// Some of a family's candidates.
struct Group {
  std::string name;
  const Family* family;
  std::string_view only;  // what their names hold; if empty, they are those that are not apart
  Index size;

  // With one seed, every way of running them takes the same calls, and so compiles them once.
  void test(Context& context, const Target& target, Tally& tally, int repeats,
            std::uint64_t seed = 1) const {
    const bool simulated = is_simulated(target.info);
    selftest(context, *family, target,
             {.runs = only == kVendor ? 25 : 1,
              .seed = seed,
              .kernel = std::string(only),
              .repeats = simulated ? 1 : repeats,
              .pass_over = simulated ? 1 : 12,
              .without = std::string(only.empty() ? kApart : ""),
              .before_call = Tally::announce,
              .on_verdict = [&](const Verdict& verdict) { tally.add(verdict); }});
  }
};

// Largest first.
std::vector<Group> groups() {
  DeviceInfo hopper = describe_architecture("sm_90");
  hopper.allows_vendor = true;
  std::vector<Group> all;
  for (const Family* family : builtin_families()) {
    Random random(1);
    Signature signature;
    do {
      const Sample sample = family->sample(hopper, random);
      signature = Signature::of_layouts(*family, sample.op.view(), sample.layouts, hopper);
    } while (signature.writes_nothing());
    const Analysis analysis(signature, hopper);
    for (const std::string_view only : {std::string_view(), kApart, kVendor}) {
      const Index size = std::ranges::count_if(analysis.candidates(), [&](const Candidate& each) {
        return each.name.find(only) != std::string::npos;
      });
      const std::string name = formatted("{} {}", family->info().name, only);
      if (size > 0) all.push_back({std::string(trimmed(name)), family, only, size});
    }
  }
  std::ranges::sort(all, std::greater(), &Group::size);
  return all;
}

// Three threads at once, each on a stream of another kind.
void test_on_streams(const Group& group, Context& context, Tally& tally) {
  const Application application;
  std::vector<std::future<void>> threads;
  for (CUstream stream : {application.new_stream(), application.new_stream(CU_STREAM_DEFAULT),
                          CU_STREAM_PER_THREAD}) {
    threads.push_back(std::async(std::launch::async, [&, stream] {
      group.test(context, {context.backend(cuda(0)), stream}, tally, /*repeats=*/5);
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
}

void test_in_graphs(const Group& group, Context& context, Tally& tally) {
  const Application application;
  const Target target(through_graphs(context.backend(cuda(0))), application.new_stream());
  group.test(context, target, tally, /*repeats=*/2);
}

void test_vendor(const Group& group, Context& context, Tally& tally) {
  const Application application;
  const Target target(context.backend(cuda(0)), application.new_stream());
  if (is_simulated(target.info)) {
    return tally.add({.kernel = "vendor", .unfit = "cuBLAS does not run on gpusim"});
  }
  open_cuda_library("cublas");  // or its candidate would only be skipped
  group.test(context, target, tally, /*repeats=*/1);
  test_in_graphs(group, context, tally);
}

}  // namespace

std::vector<Test> selftests() {
  std::vector<Test> tests;
  for (const Group& group : groups()) {
    const auto add = [&](std::string_view way, auto test) {
      tests.push_back({formatted("{} {}", way, group.name), std::bind_front(test, group),
                       group.only == kVendor});
    };
    const auto plainly = [](int repeats, std::uint64_t seed) {
      return [=](const Group& tested, Context& context, Tally& tally) {
        tested.test(context, context.backend(cuda(0)), tally, repeats, seed);
      };
    };
    if (group.only == kVendor) {
      add("embedding", test_vendor);
      continue;
    }
    for (const int seed : {1, 2, 3}) {
      add("selftest", plainly(/*repeats=*/20, seed));
      tests.back().name += formatted(" seed {}", seed);
    }
    add("embedding streams", test_on_streams);
    add("embedding graphs", test_in_graphs);
    for (const char* tool : {"memcheck", "racecheck", "initcheck", "synccheck"}) {
      add(formatted("sanitizer {}", tool), plainly(/*repeats=*/1, /*seed=*/1));
    }
  }
  return tests;
}

}  // namespace accy::gpu_kit
