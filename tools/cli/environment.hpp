// What a command takes from the variables and the machine.
#pragma once

#include <memory>

#include "runtime/dispatch/dispatcher.hpp"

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
std::shared_ptr<detail::Dispatcher> make_dispatcher();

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
