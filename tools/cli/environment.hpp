// What a command takes from the variables and the machine.
#pragma once

#include <memory>

#include "runtime/plan/planner.hpp"

namespace accy::cli {

// Runs `action`, whose failures are the fault of a file or a setting that the user gave.
template <class Action>
auto as_bad_input(Action action) {
  try {
    return action();
  } catch (const Error& error) {
    refuse("{}", error.what());
  }
}

Settings read_settings();
std::unique_ptr<Planner> make_planner();

// The first GPU, else the CPU.
Device default_device();
// Refuses an unknown one, and one of another kind than `device`.
DeviceInfo architecture_named(std::string_view name, std::optional<Device> device);

// This process's place among those that mpirun or srun started.
struct Rank {
  Index index = 0;
  Index count = 1;
  Index on_this_host = 0;

  // The ranks of a host take its GPUs in turn.
  int gpu() const;
};
std::optional<Rank> launcher_rank();

}  // namespace accy::cli
