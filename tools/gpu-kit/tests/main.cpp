// The program of the kit's tests, which its script drives.
#include <algorithm>
#include <cstdio>

#include "tools/gpu-kit/tests/tests.hpp"

namespace accy::gpu_kit {
namespace {

constexpr const char* kUsage =
    R"(usage: gpu-tests device      the first GPU's architecture, its driver's CUDA, and its name
       gpu-tests list        the names of the tests
       gpu-tests test NAME   run one
The status is 1 if something was wrong, and 3 if the program could not go on.
)";

std::vector<Test> all_tests() {
  std::vector<Test> tests = selftests();
  std::ranges::move(saturating_tests(), std::back_inserter(tests));
  std::ranges::move(first_capture_tests(), std::back_inserter(tests));
  return tests;
}

bool run_test(std::string_view name) {
  const std::vector<Test> tests = all_tests();
  const auto test = std::ranges::find(tests, name, &Test::name);
  if (test == tests.end()) refuse("no test is called {}", in_quotes(name));
  Context context(Config{.vendor = test->with_vendor});
  Tally tally;
  test->run(context, tally);
  print_line(formatted("ptx_fallbacks: {}", context.stats().ptx_fallbacks));
  return tally.finish();
}

void describe_device() {
  const std::shared_ptr<Backend> gpu = open_backend(cuda(0), 0);
  // This shows that the GPU can be used, also under a sanitizer.
  gpu->allocate(1);
  print_line(formatted("{} {} {}", gpu->info().family, jit_cuda::driver_library().version / 1000,
                       gpu->info().name));
}

int run_command(std::string_view command, std::span<const std::string_view> words) {
  if (command == "device" && words.empty()) {
    describe_device();
  } else if (command == "list" && words.empty()) {
    for (const Test& test : all_tests()) print_line(test.name);
  } else if (command == "test" && words.size() == 1) {
    return run_test(words[0]) ? 0 : 1;
  } else {
    std::fputs(kUsage, stderr);
    return 2;
  }
  return 0;
}

}  // namespace
}  // namespace accy::gpu_kit

int main(int argc, char** argv) try {
  const std::vector<std::string_view> words(argv + std::min(argc, 2), argv + argc);
  return accy::gpu_kit::run_command(argc > 1 ? argv[1] : "", words);
} catch (const std::exception& error) {
  std::fprintf(stderr, "gpu-tests: %s\n", error.what());
  return 3;
}
