#include <sys/wait.h>
#include <unistd.h>

#include <latch>
#include <thread>

#include "tests/runtime/scripted.hpp"

namespace accy::test {
namespace {

using testing::Each;

class Dispatch : public ScriptedTest {
 protected:
  alignas(16) float x_[16] = {1, 1, 1, 1, 1, 1, 1, 1, 1};
  alignas(16) float out_[8] = {};
  const std::vector<Tensor> tensors_ = {view(x_, {8}), view(out_, {8})};
};

TEST_F(Dispatch, TheSecondCallIsALookUpAndTheSecondProcessCompilesNothing) {
  const auto first = start();
  run_on(*first, {}, tensors_);
  run_on(*first, {}, tensors_);
  EXPECT_EQ(first->context().stats().planned, 1);
  EXPECT_EQ(first->context().stats().compiled, 1);
  const auto second = start();
  run_on(*second, {}, tensors_);
  EXPECT_EQ(second->context().stats().compiled, 0);
  EXPECT_EQ(second->context().stats().cache_hits, 1);
}

TEST_F(Dispatch, ScalarsAreBoundOnEachCall) {
  const auto dispatcher = start();
  for (const int factor : {2, 3, -7}) {
    run_on(*dispatcher, {.factor = factor}, tensors_);
    EXPECT_THAT(out_, Each(factor));
  }
  EXPECT_EQ(dispatcher->context().stats().planned, 1);
}

TEST_F(Dispatch, ACachedPlanTakesEachReplacementThatTheWorkspaceAllows) {
  kernels["b_rival"].extra_scratch_bytes = 4096;
  kernels["z_general"].extra_scratch_bytes = 8192;
  const auto dispatcher = start();
  Context& context = dispatcher->context();
  const Signature signature = signature_of();
  const auto executable = [&](const std::string& kernel) {
    return load_checked(context, signature, context.backend(cpu()), {.pinned = kernel});
  };
  const CachedPlan plan({{0, signature.op.view(), tensors_, {}, {}}, signature, 16},
                        executable("a_default"));
  const Executable& running = plan.executable({});
  for (const char* kernel : {"z_general", "b_rival", "z_general"}) {
    plan.replace(executable(kernel));
    EXPECT_EQ(plan.executable({}).choice().kernel, kernel);
  }
  EXPECT_EQ(plan.executable({x_, 5000}).choice().kernel, "b_rival");
  EXPECT_EQ(plan.executable({x_, 1000}).choice().kernel, "a_default");
  running.run(signature.op.view(), tensors_);
  EXPECT_EQ(last_launched, "a_default");
}

TEST_F(Dispatch, ALoadedKernelsSourceIsNotAssembledAgain) {
  static int pastings = 0;
  const auto paste = [](const Source& source) { return ++pastings, source.text; };
  const Source source{.name = "scale0", .text = "a_default", .paste_includes = paste};
  const auto dispatcher = start();
  Context& context = dispatcher->context();
  Kernels loaded;
  const auto pastings_of_a_load = [&] {
    pastings = 0;
    EXPECT_FALSE(context.library.load(std::array{&source}, context.backend(cpu()), loaded));
    return pastings;
  };
  EXPECT_GT(pastings_of_a_load(), 0);
  EXPECT_EQ(pastings_of_a_load(), 0);
}

TEST_F(Dispatch, LessAlignedPointersGetAnotherPlan) {
  kernels["a_default"].needs_alignment = 16;
  const auto dispatcher = start();
  run_on(*dispatcher, {}, tensors_);
  EXPECT_EQ(last_launched, "a_default");
  run_on(*dispatcher, {}, {view(x_ + 1, {8}), tensors_[1]});
  EXPECT_EQ(last_launched, "b_rival");
  run_on(*dispatcher, {}, tensors_);
  EXPECT_EQ(last_launched, "a_default");
  EXPECT_EQ(dispatcher->context().stats().planned, 2);
}

TEST_F(Dispatch, APinnedPlanStillServesLessAlignedPointers) {
  kernels["b_rival"].needs_alignment = 16;
  const auto plan = detail::Prepared::make(start(), OwnedOp(Scale{.factor = 5}).view(), tensors_,
                                           {.kernel = "b_rival"});
  plan->run(tensors_, {});
  EXPECT_EQ(last_launched, "b_rival");
  x_[8] = 2;
  plan->run(std::vector{view(x_ + 1, {8}), tensors_[1]}, {});
  EXPECT_EQ(last_launched, "a_default");
  EXPECT_EQ(out_[7], 10);
}

TEST_F(Dispatch, WithCompilingOffAPlanServesLessAlignedPointersWithWhatIsCached) {
  kernels["a_default"].specialized_on_alignment = true;
  run_on(*start(), {}, tensors_);
  run_on(*start(), {}, tensors_, {.kernel = "z_general"});
  config.jit = false;
  const auto plan =
      detail::Prepared::make(start(), OwnedOp(Scale{.factor = 5}).view(), tensors_, {});
  EXPECT_EQ(plan->explanation().choice.kernel, "a_default");
  plan->run(std::vector{view(x_ + 1, {8}), tensors_[1]}, {});
  EXPECT_EQ(last_launched, "z_general");
  EXPECT_THAT(out_, Each(5));
}

TEST_F(Dispatch, APlanTakesAPinOrDeterministicForOneRun) {
  kernels["a_default"].reproducible = false;
  const auto plan = detail::Prepared::make(start(), OwnedOp(Scale{}).view(), tensors_, {});
  plan->run(tensors_, {.kernel = "z_general"});
  EXPECT_EQ(last_launched, "z_general");
  plan->run(tensors_, {.deterministic = true});
  EXPECT_EQ(last_launched, "b_rival");
  plan->run(tensors_, {});
  EXPECT_EQ(last_launched, "a_default");
}

TEST_F(Dispatch, WarmCallsAreCheckedToo) {
  const auto dispatcher = start();
  run_on(*dispatcher, {.factor = 2}, tensors_);
  const auto refused = [&](const Tensor& x, const Tensor& out, const std::string& words) {
    expect_refusal([&] { run_on(*dispatcher, {.factor = 3}, {x, out}); }, {"accy scale: ", words});
    EXPECT_THAT(out_, Each(2));
  };
  refused(tensors_[0], view(static_cast<const float*>(out_), {8}), "const");
  refused(view(nullptr, DType::f32, {8}), tensors_[1], "null");
  refused(view(reinterpret_cast<char*>(x_) + 1, DType::f32, {8}), tensors_[1], "not aligned");
  refused(tensors_[0], view(out_, {8}, {0}), "overlaps itself");
  refused(view(x_, {8}, cuda(0)), tensors_[1], "one device");
  expect_refusal([&] { run_on(*dispatcher, {}, {}); }, {"not 0"});
}

TEST_F(Dispatch, APlanForApartTensorsServesExactlyThoseThatAreApart) {
  const auto dispatcher = start();
  alignas(16) float memory[40] = {};
  const Tensor x = view(memory + 19, {4}, {-1});  // elements 16 to 19
  const auto call = [&](int first) { return std::vector{x, view(memory + first, {4}, {2})}; };
  const Signature apart = Signature::of_tensors(dispatcher->context().family("scale"),
                                                OwnedOp(Scale{}).view(), call(0), DeviceInfo{});
  const TensorPattern pattern(apart, call(0), TensorPattern::Alignment::exact, 1);
  for (int first = 0; first < 32; ++first) {
    EXPECT_EQ(pattern.matches(call(first)), first + 6 < 16 || first > 19) << first;
  }
}

TEST_F(Dispatch, AWorkspaceOfAnyAlignmentServesAndAShortOneIsRefused) {
  const auto dispatcher = start();
  const std::size_t needed =
      detail::Prepared::make(dispatcher, OwnedOp(Scale{}).view(), tensors_, {})
          ->explanation()
          .workspace_bytes;
  for (std::size_t skew = 0; skew < 256; skew += 51) {
    std::vector<char> memory(skew + needed);
    run_on(*dispatcher, {}, tensors_, {.workspace = {memory.data() + skew, needed}});
    EXPECT_THAT(memory, testing::Contains(testing::Ne(0))) << "it was used";
    expect_refusal(
        [&] { run_on(*dispatcher, {}, tensors_, {.workspace = {memory.data(), needed - 1}}); },
        {formatted("needs {}", needed)});
  }
  std::vector<float> shared(needed);
  expect_refusal(
      [&] {
        run_on(*dispatcher, {}, {view(shared.data(), {128}), view(shared.data(), {128})},
               {.workspace = {shared.data(), 4 * needed}});
      },
      {"workspace overlaps"});
}

TEST_F(Dispatch, AnEmptyCallCompilesNothing) {
  run_on(*start(), {}, std::vector(2, view(nullptr, DType::f32, {3, 0})));
  EXPECT_EQ(compiles, 0);
}

TEST_F(Dispatch, ThreadsThatMissOnOneKernelCompileItOnce) {
  const auto dispatcher = start();
  {
    std::vector<std::jthread> threads(16);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int length = 1; length < 40; ++length) {
          std::vector<float> data(length, 1);
          run_on(*dispatcher, {.factor = length}, std::vector(2, view(data.data(), {length})));
          EXPECT_THAT(data, Each(length));
        }
      });
    }
  }
  EXPECT_EQ(compiles, 1);
}

TEST_F(Dispatch, AChildForkedDuringAnotherThreadsCompileAndTuningDoesNotWaitForThem) {
  config.tune = Tune::blocking;
  config.threads = 1;
  const auto dispatcher = start();
  std::latch compiling(1);
  std::latch forked(1);
  while_compiling = [&] {
    if (compiles != 1) return;
    compiling.count_down();
    forked.wait();
  };
  const std::jthread other([&] { run_on(*dispatcher, {}, tensors_); });
  compiling.wait();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    run_on(*dispatcher, {}, tensors_);
    _exit(out_[7] == 1 ? 0 : 1);
  }
  forked.count_down();
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(Dispatch, OldPlansAreDroppedAndThoseInUseKept) {
  config.cache_dir = "off";
  const auto dispatcher = start();
  const auto run_shape = [&](Index stride) {
    run_on(*dispatcher, {}, {view(x_, {1}, {stride}), view(out_, {1})});
  };
  const Index shapes = 2 * SharedPlans::kGeneration + 10;
  for (Index stride = 1; stride <= shapes; ++stride) {
    run_shape(stride);
    if (stride % 1000 == 0) run_shape(1);
  }
  EXPECT_EQ(dispatcher->context().stats().planned, shapes);
  run_shape(2);
  EXPECT_EQ(dispatcher->context().stats().planned, shapes + 1);
}

}  // namespace
}  // namespace accy::test
