// The kit's tests. Each runs in a process of its own, on the first GPU.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "jit/cuda/context.hpp"
#include "runtime/tuning/selftest.hpp"
#include "tools/gpu-kit/common.hpp"

namespace accy::gpu_kit {

// Prints a test's verdicts as they come, from any thread, and counts them.
class Tally {
 public:
  // So that the log shows which kernel hung.
  static void announce(const std::string& kernel, const Signature& call) {
    print_line(formatted("running  {} on {}", kernel, to_string(call)));
  }
  void add(const Verdict& verdict) {
    if (verdict.passed > 0 || !verdict.failure.empty()) return add(verdict.kernel, verdict.failure);
    ++skipped_;
    print_line(formatted("skipped  {}: {}", verdict.kernel, verdict.unfit));
  }
  // `fault` is empty if there is none.
  void add(const std::string& subject, const std::string& fault) {
    ++(fault.empty() ? passed_ : failed_);
    print_line(fault.empty() ? formatted("passed   {}", subject)
                             : formatted("failed   {}: {}", subject, fault));
  }

  // Prints the counts. A test passes if it has a verdict, and no failure.
  bool finish() const {
    print_line(formatted("{} passed, {} failed, {} skipped", passed_.load(), failed_.load(),
                         skipped_.load()));
    return failed_ == 0 && passed_ + skipped_ > 0;
  }

 private:
  std::atomic<int> passed_ = 0;
  std::atomic<int> failed_ = 0;
  std::atomic<int> skipped_ = 0;
};

// Makes the first GPU's primary context current on this thread, as in most applications.
class Application {
 public:
  // It lasts as long as the process.
  CUstream new_stream(CUstream_flags flags = CU_STREAM_NON_BLOCKING) const;

 private:
  jit_cuda::Gpu gpu_{0};
  jit_cuda::StreamScope scope_{gpu_, nullptr};
};

// The same device, on which each submission is captured in a graph, and the graph is launched.
std::shared_ptr<Backend> through_graphs(std::shared_ptr<Backend> gpu);

struct Test {
  std::string name;  // starts with its stage's
  std::function<void(Context&, Tally&)> run;
  bool with_vendor = false;
};

// Each family's selftest: plain, on other streams, in graphs, and for each sanitizer. Within a
// stage, the longest come first.
std::vector<Test> selftests();

// Calls with more tiles than a GPU can hold at once, for the candidates whose blocks wait for one
// another or take several tiles. The selftest's calls are too small to make those race.
std::vector<Test> saturating_tests();

// What a process does only once, during a capture; and the reports of bad indices.
std::vector<Test> first_capture_tests();

}  // namespace accy::gpu_kit
