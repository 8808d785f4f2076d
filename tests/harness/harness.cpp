#include "tests/harness/harness.hpp"

#include <cstdlib>

#include "runtime/tuning/selftest.hpp"

namespace accy::test {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Context& shared_context() {
  static auto* const context = new Context(Config{});
  return *context;
}

Target target_under_test() { return shared_context().backend(device()); }

std::vector<std::string> fitting_names(const Signature& signature, const Target& target) {
  if (signature.writes_nothing()) return {"none"};
  const Analysis analysis(signature, target.info);
  std::vector<std::string> names;
  for (const Candidate* candidate : analysis.ranked()) names.push_back(candidate->name);
  return names;
}

}  // namespace

Device device() { return variable("ACCY_TEST_DEVICE") == "cuda" ? cuda(0) : cpu(); }

bool full() { return variable("ACCY_TEST_FULL") == "1"; }

std::vector<std::string> fitting_kernels(const OwnedOp& op, Tensors tensors) {
  const Target target = target_under_test();
  const Family& family = shared_context().family(op.view().name);
  return fitting_names(Signature::of_tensors(family, op.view(), tensors, target.info), target);
}

void expect_every_kernel_right(const Sample& sample, std::uint64_t seed) {
  const Target target = target_under_test();
  const Family& family = shared_context().family(sample.op.view().name);
  const Signature signature =
      Signature::of_layouts(family, sample.op.view(), sample.layouts, target.info);
  for (const Verdict& verdict :
       test_call(shared_context(), signature, target, fitting_names(signature, target), seed)) {
    EXPECT_EQ(verdict.failure, "") << verdict.kernel;
  }
}

void expect_selftest_passes(std::string_view family, int runs, std::uint64_t seed) {
  const std::vector<Verdict> verdicts = selftest(shared_context(), shared_context().family(family),
                                                 target_under_test(), {.runs = runs, .seed = seed});
  EXPECT_FALSE(verdicts.empty());
  for (const Verdict& verdict : verdicts) {
    EXPECT_EQ(verdict.passed, runs) << verdict.kernel << ": " << verdict.failure << verdict.unfit;
  }
}

void expect_error(const std::function<void()>& call, ErrorCode code,
                  const std::vector<std::string>& words) {
  try {
    call();
    ADD_FAILURE() << "no error, where one should have said: " << joined(words);
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), code) << error.what();
    for (const std::string& word : words) EXPECT_THAT(error.what(), testing::HasSubstr(word));
  }
}

TemporaryFolder::TemporaryFolder() {
  std::string name = std::filesystem::temp_directory_path() / "accy-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) fail(ErrorCode::io, "cannot make {}", name);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace accy::test
