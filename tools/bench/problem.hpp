// What is compared: one piece of work, done by accy and by its peers.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "accy/accy.hpp"

namespace accy::bench {

// What accy aims at on a set of problems. A problem's speed-up is taken over the fastest of its
// peers that have this target; the speed-ups of all such problems are then judged together.
struct Target {
  std::string problems{};  // with `against`, the target's identity; empty for no target
  std::string against{};
  double mean = 0;   // the least geometric mean of the speed-ups, or 0
  double floor = 0;  // the least single speed-up, or 0
};

struct Contender {
  std::string name;
  // Empty if the peer is not installed, which leaves it out.
  std::function<void()> run;
  // Restores, off the clock, an input that `run` overwrites.
  std::function<void()> reset{};
  // Whether accy's result matches this peer's, once both have run. A yardstick has none.
  std::function<bool()> agrees{};
  // Takes the place of the contest's target. A peer with `Target{}` is only shown.
  std::optional<Target> target{};
  // Far behind the others: if a run is long it is timed once, and --quick leaves it out.
  bool slow = false;
  // Takes the place of the clock: the nanoseconds that count of the last run.
  std::function<double()> own_time{};
};

// A problem with its data. The closures own it.
struct Contest {
  Contender accy;
  std::vector<Contender> peers{};
  int calls = 1;    // that one run makes; times are reported for one
  double work = 0;  // of one call, in units for which `rate` is the name per nanosecond
  std::string rate{};
  Target target{};
};

// Contenders refer to this, and do not copy the runtime: to compare accy with itself on one thread,
// the runtime is exchanged between runs.
struct Setting {
  Runtime runtime;
  int threads;
};

struct Problem {
  std::string group;
  std::string name;
  std::function<Contest(const Setting&)> set_up;
  // Runs only if a filter names it: random sizes, for instance.
  bool on_request = false;
};

using Problems = std::vector<Problem>;

// What --seed gave, for problems of random sizes.
std::uint64_t problem_seed();

void add_matmul_problems(Problems& problems);
void add_syrk_problems(Problems& problems);
void add_sort_problems(Problems& problems);
void add_topk_problems(Problems& problems);
void add_scan_problems(Problems& problems);
void add_einsum_problems(Problems& problems);
void add_small_problems(Problems& problems);
void add_dispatch_problems(Problems& problems);
void add_first_call_problems(Problems& problems);

// If the arguments are those of a fresh process that those last problems started, does its work.
bool serve_first_call(std::span<char* const> arguments);

}  // namespace accy::bench
