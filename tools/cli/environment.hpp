// What a command takes from the variables and the machine.
#pragma once

#include <memory>

#include "runtime/planner.hpp"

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

}  // namespace accy::cli
