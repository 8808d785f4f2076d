// How much of the machine this process was given.
#pragma once

#include <sched.h>

#include <array>
#include <filesystem>
#include <optional>

#include "support/math.hpp"

namespace accy {

// A set of CPU cores: an affinity mask.
class Cores {
 public:
  // Those of the main thread, since the caller may be pinned to one. If OpenMP was told to pin the
  // main thread too, they are those that OpenMP found.
  static Cores of_process();

  int count() const;
  // Lets the calling thread run on all of them, as far as the system allows.
  void adopt() const;

 private:
  void add_affinity_of(pid_t thread);

  std::array<cpu_set_t, 8> mask_{};
};

// The tightest CPU quota of this process's control groups and their ancestors, in whole threads,
// as the /proc and /sys under `root` tell it.
std::optional<int> cgroup_thread_limit(const std::filesystem::path& root = "/");

// The bytes that this process could still use before it, or one of its control groups, runs out, as
// the /proc and /sys under `root` tell it. Linux promises more than that, and then kills.
Index free_host_bytes(const std::filesystem::path& root = "/");

// The least of the process's cores, its quota, and OpenMP's limits in the environment, with which
// process pools and job launchers share a machine out.
int default_thread_count();

}  // namespace accy
