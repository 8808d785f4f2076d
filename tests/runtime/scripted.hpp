// A family, a compiler and a device whose every move a test decides. Nothing is really compiled.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "runtime/dispatch/prepared.hpp"
#include "runtime/tuning/check.hpp"
#include "runtime/tuning/online.hpp"
#include "tests/harness/harness.hpp"

namespace accy::test {

// Tensors `x, out`, f32 vectors: out = factor * x + keep * out.
struct Scale {
  Scalar factor = 1;
  Scalar keep = 0;
};

}  // namespace accy::test

template <>
struct accy::detail::OpTraits<accy::test::Scale> {
  static constexpr std::string_view name = "scale";
  static constexpr std::tuple fields{Field{"factor", &test::Scale::factor, ""},
                                     Field{"keep", &test::Scale::keep, ""}};
};

namespace accy::test {

struct ScriptedKernel {
  enum class Flaw { none, skips_last, does_not_compile, does_not_load, faults };

  double predicted_ns = 1000;
  // Cycled through, one for each timing.
  std::vector<double> times_ns = {1000};
  Flaw flaw = Flaw::none;
  int needs_alignment = 1;
  bool reproducible = true;
  bool specialized_on_alignment = false;
  bool external = false;
  bool needs_check = false;
  Index extra_scratch_bytes = 0;
  double error_factor = 1;  // its results are the right ones times this
  Index shortest = 0;       // of the vectors that it fits
  // In place of predicted_ns.
  std::function<double(Index length, int threads)> predict{};
};

class ScriptedTest : public testing::Test {
 public:
  ScriptedTest();
  ~ScriptedTest() override;

  // As a new process would be, on the same cache folder.
  std::shared_ptr<detail::Dispatcher> start();
  // Runs Scale on `length` ones, expects the right result, and says how the kernel was chosen.
  Choice run_ones(detail::Dispatcher& dispatcher, const RunOptions& options = {}, int length = 8);
  // Of Scale on 8 elements.
  Signature signature_of(const Scale& op = {}) const;
  // A table file in which `kernel` wins the key of run_ones.
  std::filesystem::path table_naming(const std::string& kernel, Index length = 8);

  // The catalog, in the order of the names. So "z_general" is the last resort.
  std::map<std::string, ScriptedKernel> kernels = {
      {"a_default", {.predicted_ns = 1000}},
      {"b_rival", {.predicted_ns = 2000}},
      {"z_general", {.predicted_ns = 9000, .times_ns = {9000}}}};
  TemporaryFolder folder;
  Config config;
  DeviceInfo info;
  std::string compiler_identity = "compiler 1";  // empty if there is none
  std::function<void()> while_compiling = [] {};
  std::function<void()> while_launching = [] {};
  double tolerance = 0;  // the family's
  bool capturing = false;
  bool out_of_memory = false;
  std::optional<std::size_t> free_device_bytes;

  std::atomic<int> compiles{0};
  static inline thread_local std::string last_launched;
  std::string log;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

inline void run_on(detail::Dispatcher& dispatcher, const Scale& op, Tensors tensors,
                   const RunOptions& options = {}) {
  dispatcher.run(OwnedOp(op).view(), tensors, options);
}

}  // namespace accy::test
