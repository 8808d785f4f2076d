#include "tests/guest/host.hpp"

#include <dlfcn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <numeric>

namespace accy::test {

MadeUpMachine machine;

void in_child(const std::function<void()>& body) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    alarm(300);
    for (const char* name : {"OMP_NUM_THREADS", "OMP_THREAD_LIMIT", "ACCY_THREADS"}) unsetenv(name);
    EXPECT_NO_THROW(body());
    std::exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

std::vector<pid_t> workers() {
  std::vector<pid_t> ids;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    if (name == "accy-worker") ids.push_back(std::stoi(task.path().filename()));
  }
  return ids;
}

void sort_in_parallel(const Runtime& runtime) {
  constexpr std::uint32_t kCount = 1 << 20;
  std::vector<std::uint32_t> sorted(kCount);
  std::iota(sorted.begin(), sorted.end(), 0);
  std::vector<std::uint32_t> keys(kCount);
  // An odd factor permutes them.
  for (std::uint32_t i = 0; i < kCount; ++i) keys[i] = i * 2654435761U % kCount;
  runtime.run(Sort{}, {view(keys.data(), {kCount}), view(keys.data(), {kCount})});
  EXPECT_TRUE(keys == sorted);
}

}  // namespace accy::test

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
#pragma GCC visibility push(default)
extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                              void* (*start)(void*), void* argument) noexcept {
  if (--accy::test::machine.threads_left < 0) return EAGAIN;
  ++accy::test::machine.threads_started;
  const auto real = reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  return real(thread, attributes, start, argument);
}

extern "C" int sched_getaffinity(pid_t thread, std::size_t bytes, cpu_set_t* mask) noexcept {
  CPU_ZERO_S(bytes, mask);
  for (int core = 0; core < accy::test::machine.cores; ++core) CPU_SET_S(core, bytes, mask);
  if (accy::test::machine.cores != 0) return 0;
  return syscall(SYS_sched_getaffinity, thread, bytes, mask) < 0 ? -1 : 0;
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
