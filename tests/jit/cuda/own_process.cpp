#include "tests/jit/cuda/own_process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <vector>

#include "support/file.hpp"
#include "tests/harness/harness.hpp"

namespace accy::test {

bool in_own_process(const std::map<std::string, std::string>& variables, bool may_print) {
  if (std::getenv("ACCY_TEST_OWN_PROCESS") != nullptr) return true;

  std::vector<std::string> settings = {"ACCY_TEST_OWN_PROCESS=1"};
  for (const auto& [name, value] : variables) {
    if (!value.empty()) settings.push_back(formatted("{}={}", name, value));
  }
  std::vector<char*> environment;
  environment.reserve(settings.size());
  for (std::string& setting : settings) environment.push_back(setting.data());
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(split(*entry, '=').front());
    if (!variables.contains(name) && !name.starts_with("GTEST_")) environment.push_back(*entry);
  }
  environment.push_back(nullptr);

  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  std::string program = std::filesystem::read_symlink("/proc/self/exe");
  std::string filter = formatted("--gtest_filter={}.{}", test.test_suite_name(), test.name());
  char* const arguments[] = {program.data(), filter.data(), nullptr};

  const TemporaryFolder folder;
  const std::filesystem::path out = folder.path() / "out";
  const std::filesystem::path err = folder.path() / "err";
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, out.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, err.c_str(), O_WRONLY | O_CREAT, 0600);
  pid_t child = 0;
  int status = -1;
  if (posix_spawn(&child, program.c_str(), &files, nullptr, arguments, environment.data()) == 0) {
    waitpid(child, &status, 0);
  }
  posix_spawn_file_actions_destroy(&files);

  const std::string printed = read_file(out, 1 << 20);
  const std::string errors = read_file(err, 1 << 20);
  EXPECT_EQ(status, 0) << printed << errors;
  EXPECT_THAT(printed, testing::HasSubstr("[  PASSED  ] 1 test"));
  if (!may_print) {
    EXPECT_EQ(errors, "");
  }
  return false;
}

std::string mapped_files() { return read_file("/proc/self/maps", 16 << 20); }

}  // namespace accy::test
