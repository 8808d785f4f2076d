// Stands in for the compiler plugin under QEMU, where Clang is slow. An emulated program may start
// a native one, so this hands each job to the program that ACCY_TEST_NATIVE_COMPILER names.
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#include "jit/cpu/plugins/api.hpp"

namespace {

// A fault of the test's own must not pass for a kernel that Clang rejects.
void require(bool succeeded, const char* what) {
  if (succeeded) return;
  std::fprintf(stderr, "cannot %s\n", what);
  std::abort();
}

}  // namespace

bool accy_cpu_compile_v2(const char* const* options, std::size_t option_count, const char* source,
                         std::size_t source_size, bool /*may_use_thread*/,
                         AccyBytes* output) noexcept {
  const char* const program = std::getenv("ACCY_TEST_NATIVE_COMPILER");
  require(program != nullptr, "find ACCY_TEST_NATIVE_COMPILER");
  std::vector<const char*> arguments{program};
  arguments.insert(arguments.end(), options, options + option_count);
  arguments.push_back(nullptr);

  const int input = memfd_create("source", MFD_CLOEXEC);
  const int result = memfd_create("object", MFD_CLOEXEC);
  require(pwrite(input, source, source_size, 0) == ssize_t(source_size), "write the source");
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, result, STDOUT_FILENO);
  pid_t child = 0;
  int status = 0;
  const int error = posix_spawn(&child, program, &files, nullptr,
                                const_cast<char* const*>(arguments.data()), environ);
  require(error == 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) &&
              WEXITSTATUS(status) <= 1,
          "run the native compiler");
  posix_spawn_file_actions_destroy(&files);

  output->size = lseek(result, 0, SEEK_END);
  output->data = static_cast<char*>(std::malloc(output->size + 1));
  require(pread(result, output->data, output->size, 0) == ssize_t(output->size), "read the object");
  close(input);
  close(result);
  return WEXITSTATUS(status) == 0;
}
