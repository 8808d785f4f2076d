// The GPUSIM_* settings, and the devices that can be imitated.
#pragma once

#include "tests/gpusim/machine/machine.hpp"

namespace gpusim {

struct Profile {
  int arch;
  int multiprocessors;
  int shared_per_block;  // with the opt-in
  int shared_per_multiprocessor;
  int threads_per_multiprocessor;
  int blocks_per_multiprocessor;
  int l2_bytes;
  u64 memory_bytes;
};

struct Options {
  Options();
  // False for an unknown name or a bad value.
  bool set(std::string_view name, std::string_view value);
  // Throws a Fault that names a bad variable.
  void read_environment();

  const Profile* profile;
  Schedule schedule;
  u64 devices = 1;
  u64 multiprocessors = 0;  // 0: the profile's
  u64 registers = 0;        // that each kernel is said to have; 0: a guess
  u64 memory_bytes = 0;     // 0: the profile's
  u64 failing_allocation = 0;
  u64 driver_version = 13090;
  u64 checks = 1;
  u64 trace = 0;
  u64 reseed = 0;
  std::string mutants_folder;
  std::string cubin_folder;
  std::string forms_file;
  std::string executions_folder;
};

}  // namespace gpusim
