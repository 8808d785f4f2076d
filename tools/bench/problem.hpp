// What is compared: one piece of work, done by accy and by its peers.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "accy/accy.hpp"

namespace accy::bench {

struct Contender {
  std::string name;
  std::function<void()> run;
  // Restores, off the clock, an input that `run` overwrites.
  std::function<void()> reset{};
  // Whether accy's result matches this peer's, once both have run. A yardstick has none.
  std::function<bool()> agrees{};
};

// A problem with its data. The closures own it.
struct Contest {
  Contender accy;
  std::vector<Contender> peers{};
  int calls = 1;    // that one run makes; times are reported for one
  double work = 0;  // of one call, in units for which `rate` is the name per nanosecond
  std::string rate{};
};

struct Setting {
  Runtime runtime;
  int threads;
};

struct Problem {
  std::string group;
  std::string name;
  std::function<Contest(const Setting&)> set_up;
  // For a headline: the speed-up over the first peer that accy aims at.
  double target = 0;
};

using Problems = std::vector<Problem>;

void add_matmul_problems(Problems& problems);
void add_sort_problems(Problems& problems);
void add_scan_problems(Problems& problems);
void add_dispatch_problems(Problems& problems);

// The name and version of each family's peers.
std::string matmul_peers();
std::string sort_peers();

}  // namespace accy::bench
