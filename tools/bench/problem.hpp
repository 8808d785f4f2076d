// How a benchmark is stated. A group lists problems; a problem sets up a contest, in which accy and
// its peers do the same work; `measure` times the contenders in turns.
//
// A group is one file, which registers itself. cpu/syrk.cpp is a short one whose peers are shared
// libraries, and cpu/einsum.cpp one whose peer is in Python.
#pragma once

#include <chrono>
#include <cmath>
#include <cstdint>
#include <ctime>
#include <filesystem>
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <vector>

namespace accy::bench {

using Index = std::int64_t;
using Generator = std::mt19937_64;

// A size whose logarithm is uniform.
inline int log_uniform(Generator& random, Index least, Index most) {
  std::uniform_real_distribution<double> logarithm(std::log(least), std::log(most));
  return static_cast<int>(std::lround(std::exp(logarithm(random))));
}

// Makes that many runs, and returns the nanoseconds of them all.
using Timer = std::function<double(int runs)>;

// The loop is compiled with `run`, so even a run of a few nanoseconds is timed truly.
template <class Run>
Timer timed(const Run& run) {
  return [run](int runs) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < runs; ++i) run();
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start)
        .count();
  };
}

// With `reset` before each run, off the clock, to restore an input that a run overwrites.
inline Timer resetting(const Timer& timer, const std::function<void()>& reset) {
  return [=](int runs) {
    double total = 0;
    for (int i = 0; i < runs; ++i) {
      reset();
      total += timer(1);
    }
    return total;
  };
}

struct Contender {
  std::string name;
  std::string version{};
  Timer time{};  // empty if it is not installed
  // Whether accy's result matches this peer's, after the last round.
  std::function<bool()> agrees{};
  // accy is compared with the fastest of its peers, and separately with each that stands apart.
  bool apart = false;
  // Known to be far behind: if its first run is long, that is its only one.
  bool slow = false;
  // The CPU time of the process that it runs in, which shows when its idle threads stop spinning.
  clockid_t cpu_clock = CLOCK_PROCESS_CPUTIME_ID;
  // What was measured: one call's time in each round.
  std::vector<double> rounds{};
};

struct Effort {
  double sample_ns = 3e6;  // a sample repeats its run until it is this long; at 0 it is one run
  int fewest_rounds = 3;
  int most_rounds = 9;
  double seconds = 0.2;  // after which the fewest rounds are enough
};

// A problem with its data, which a subclass owns.
struct Contest {
  virtual ~Contest() = default;
  // After the last round, for a check or a record of its own.
  virtual void conclude() {}

  void add_note(const std::string& text) { note += (note.empty() ? "" : "; ") + text; }

  Contender accy{"accy"};
  std::vector<Contender> peers;
  Effort effort;
  int calls = 1;            // that one run makes; times are reported for one
  std::string unit = "ns";  // of what the timers return; less is better
  // One call's work, in the unit that makes `rate` its amount in a nanosecond.
  double work = 0;
  std::string rate;

  std::string machine;     // the name of its GPU; empty on the CPU
  bool simulated = false;  // its times say nothing of any machine, so they are not printed
  std::string check;       // what accy's result was compared with, and how that went
  std::string note;
  bool failed = false;
};

struct Setting {
  int threads;                // for accy, and for each peer
  std::filesystem::path csv;  // where the results go; may be empty
};

struct Problem {
  std::string kind;  // of input: problems of one kind share a mean
  std::string name;  // unique in its group
  std::function<std::unique_ptr<Contest>(const Setting&)> set_up;
  // Optional: fills the kernel cache and leaves the device alone. Called from many threads.
  std::function<void()> compile{};
};

using Problems = std::vector<Problem>;

struct Group {
  const char* name;  // one word
  const char* about;
  void (*list)(Problems&);
  // Optional: a problem of random sizes for the group `random`. They are numbered from 0.
  Problem (*draw)(Generator&, int number) = nullptr;
  bool on_request = false;            // else it is part of the published run
  bool threaded = true;               // else it runs once, on one thread
  std::string (*footer)() = nullptr;  // optional: printed after its table
};

inline std::vector<Group>& groups() {
  static std::vector<Group> all;
  return all;
}

// One of these at namespace scope adds a group to the program.
struct Registration {
  explicit Registration(const Group& group) noexcept { groups().push_back(group); }
};

}  // namespace accy::bench

// What the module of the CPU's groups exports.
extern "C" [[gnu::visibility("default")]] const std::vector<accy::bench::Group>*
accy_bench_groups();
