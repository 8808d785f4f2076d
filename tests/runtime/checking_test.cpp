// Kernels that are checked before their first use on a device.
#include "tests/runtime/scripted.hpp"

namespace accy::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

class Checking : public ScriptedTest {
 public:
  Checking() {
    kernels["b_rival"] = {.predicted_ns = 100, .needs_check = true};
    while_launching = [this] { launches.push_back(last_launched); };
  }

  // What one call launches, with the check's own launches first.
  std::string launched_by(detail::Dispatcher& dispatcher, const RunOptions& options = {},
                          int length = 8) {
    launches.clear();
    last = run_ones(dispatcher, options, length);
    return joined(launches, " ");
  }
  std::string launched_in_a_new_process() { return launched_by(*start()); }

  std::vector<std::string> launches;
  Choice last;
};

TEST_F(Checking, AKernelIsCheckedOnceForAllSizesAndProcesses) {
  const auto dispatcher = start();
  EXPECT_EQ(launched_by(*dispatcher), "z_general b_rival b_rival");
  EXPECT_EQ(last.selected_by, SelectedBy::model);
  EXPECT_THAT(last.reasons, Contains(HasSubstr("has passed its check")));
  EXPECT_EQ(launched_by(*dispatcher, {}, 9), "b_rival");
  EXPECT_EQ(launched_in_a_new_process(), "b_rival");
}

TEST_F(Checking, AnotherDeviceOrDriverChecksAgainAndSoDoesADamagedVerdict) {
  launched_in_a_new_process();
  info.driver = "newer";
  EXPECT_EQ(launched_in_a_new_process(), "z_general b_rival b_rival");
  info.name = "another device";
  EXPECT_EQ(launched_in_a_new_process(), "z_general b_rival b_rival");
  const Store store(config.cache_dir, 0, Log());
  for (const char* damaged : {"", "passed", "the stamp of other code\npassed\n"}) {
    for (const std::string& note : store.note_names()) store.write_note(note, damaged);
    EXPECT_EQ(launched_in_a_new_process(), "z_general b_rival b_rival") << damaged;
  }
}

TEST_F(Checking, AWrongKernelGivesWayToTheNextBestWhoeverChoseIt) {
  kernels["b_rival"].flaw = ScriptedKernel::Flaw::skips_last;
  EXPECT_EQ(launched_in_a_new_process(), "z_general b_rival a_default");
  EXPECT_THAT(log, HasSubstr("not using b_rival, which failed its check"));
  config.tables = {table_naming("b_rival")};
  EXPECT_EQ(launched_in_a_new_process(), "a_default");
  EXPECT_THAT(last.reasons, Contains(HasSubstr("b_rival is skipped: it failed its check")));
}

TEST_F(Checking, AFaultIsNotMetTwice) {
  kernels["b_rival"].flaw = ScriptedKernel::Flaw::faults;
  expect_error([&] { launched_in_a_new_process(); }, ErrorCode::device_lost, {"scripted fault"});
  EXPECT_EQ(launched_in_a_new_process(), "a_default");
  EXPECT_THAT(log, HasSubstr("never returned"));
}

TEST_F(Checking, WhatPreventsTheCheckSaysNothingAgainstTheKernel) {
  out_of_memory = true;
  EXPECT_EQ(launched_in_a_new_process(), "a_default");
  out_of_memory = false;
  kernels["b_rival"].flaw = ScriptedKernel::Flaw::does_not_load;
  EXPECT_EQ(launched_in_a_new_process(), "a_default");
  kernels["b_rival"].flaw = ScriptedKernel::Flaw::none;
  EXPECT_EQ(launched_in_a_new_process(), "z_general b_rival b_rival");
}

TEST_F(Checking, CapturePostponesItForRunButAPlanKeepsWhatItWasGiven) {
  const auto dispatcher = start();
  std::vector<float> data(16);
  const std::vector tensors{view(data.data(), {8}), view(data.data() + 8, {8})};
  capturing = true;
  const auto plan = detail::Prepared::make(dispatcher, OwnedOp(Scale{}).view(), tensors, {});
  EXPECT_EQ(launched_by(*dispatcher), "a_default");
  capturing = false;
  EXPECT_EQ(launched_by(*dispatcher), "z_general b_rival b_rival");
  plan->run(tensors, {});
  EXPECT_EQ(last_launched, "a_default");
  capturing = true;
  EXPECT_EQ(launched_in_a_new_process(), "b_rival");
}

TEST_F(Checking, APlanChecksTheCodeThatOtherPointersNeed) {
  kernels["b_rival"].specialized_on_alignment = true;
  alignas(16) float data[20] = {};
  const auto at = [&](int offset) {
    return std::vector{view(data + offset, {8}), view(data + 12, {8})};
  };
  const auto plan = detail::Prepared::make(start(), OwnedOp(Scale{}).view(), at(0), {});
  EXPECT_EQ(plan->explanation().choice.kernel, "b_rival");
  kernels["b_rival"].flaw = ScriptedKernel::Flaw::skips_last;
  plan->run(at(1), {});
  EXPECT_EQ(last_launched, "a_default");
}

TEST_F(Checking, DeterministicNeverUsesSuchAKernelAndAPinNeedsNoCheck) {
  EXPECT_EQ(launched_by(*start(), {.kernel = "b_rival"}), "b_rival");
  launched_in_a_new_process();
  EXPECT_EQ(launched_by(*start(), {.deterministic = true}), "a_default");
}

TEST_F(Checking, CompilingAheadCoversTheCheckAndItsFailure) {
  plan_checked(start()->context(), signature_of(), Target(info), {}, Goal::compile);
  config.jit = false;
  kernels["b_rival"].flaw = ScriptedKernel::Flaw::skips_last;
  EXPECT_EQ(launched_in_a_new_process(), "z_general b_rival a_default");
}

}  // namespace
}  // namespace accy::test
