// The cold path of a call: analyse, choose, lower, compile, load.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/tables/verdicts.hpp"
#include "runtime/dispatch/recorder.hpp"
#include "runtime/plan/executable.hpp"
#include "runtime/plan/explanation.hpp"
#include "runtime/plan/choose.hpp"
#include "runtime/base/settings.hpp"
#include "support/process.hpp"

namespace accy {

// How far planning goes.
enum class Goal {
  lower,    // as though all code were at hand
  explain,  // compiles and tunes nothing
  compile,  // products are in the cache; needs no device
  load,     // ready to run
};

// A tuning is online if a call's miss brought it about. Then it must fit the budget.
enum class Occasion { online, on_request };

struct Policy {
  std::string_view kernel = "";  // a pin
  // Makes `kernel` a wish instead: if it does not fit, choose as though nothing were pinned.
  bool kernel_is_wish = false;
  bool deterministic = false;  // the settings can ask for it too
  bool may_tune = true;        // if the settings ask for it
};

struct Planned {
  Explanation explanation;
  Program program;    // with no Call left in it
  Kernels kernels{};  // one for each launch, if the goal was to load
  // Tuning or a check is due, but could not be done now, so a later call should plan again.
  bool provisional = false;
  // Tuning is due, and is left for tune_in_background.
  bool missed = false;
  // This machine's measurements or checks had a say, so the same call may once have had another
  // kernel.
  bool follows_tuning = false;
};

// The signature of a step's call, inside a call with the signature `outer`.
Signature inner_signature(const Family& family, const Call& call, const Signature& outer,
                          const DeviceInfo& device);

// Owns all that one runtime knows. Safe from many threads.
class Planner {
 public:
  // Reads the tables and bundles. Refuses bad ones, and pins for unknown families.
  explicit Planner(const Config& config, Platform platform = {});
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;
  ~Planner();

  const Settings& settings() const { return settings_; }
  const Store& store() const { return store_; }
  KernelLibrary& library() { return library_; }
  const Tables& tables() const { return tables_; }
  Results& results() { return results_; }
  CheckVerdicts& check_verdicts() { return check_verdicts_; }
  Counters& counters() { return counters_; }
  Stats stats() const;

  const Family& family(std::string_view name) const {
    return find_family(platform_.families, name);
  }
  // Opens the device at first use.
  const std::shared_ptr<Backend>& backend(Device device);

  Planned plan(const Signature& signature, const Target& target, const Policy& policy, Goal goal);
  Executable load(const Signature& signature, const Target& target, const Policy& policy);

  Evidence evidence(const Analysis& analysis);
  // The key's result, if it was measured under the present conditions.
  std::shared_ptr<const TuningResult> current_result(const Analysis& analysis);

  // Plans the call again in the background, tuning what it misses. If that leaves no miss, it
  // hands `swap` the new plan, on the background's thread.
  void tune_in_background(const Signature& signature, const Target& target, const Policy& policy,
                          std::function<void(Executable)> swap = {});
  // Tunes whatever the settings and tables say, however large the problem, and keeps the result.
  // Throws `out_of_memory` if the private buffers do not fit. The signature must have something to
  // write.
  TuningResult tune(const Signature& signature, const Target& target);
  void wait_for_tuning();

 private:
  static constexpr int kMostGpus = 64;

  std::optional<Pin> pin_for(const Analysis& analysis, const Policy& policy) const;
  Conditions conditions(const Analysis& analysis) const;
  bool may_tune(const Target& target, const Policy& policy, Goal goal) const;
  bool is_worth_tuning(const Analysis& analysis, const Evidence& known) const;
  // Brings `known` up to date.
  void tune_miss(const Analysis& analysis, const Target& target, Evidence& known);
  TuningResult tune_and_save(const Analysis& analysis, const Target& target, Occasion occasion);
  Planned realize(const Analysis& analysis, Choice choice, const Target& target,
                  const Policy& policy, Goal goal);
  struct CheckedChoice {
    Choice choice;
    bool had_check = false;
    bool postponed = false;
  };
  // Rules out the kernels that it would choose, but that their checks do not clear.
  CheckedChoice choose_checked(Analysis& analysis, const Evidence& known, const Target& target,
                               Goal goal);
  Planned plan_by_evidence(Analysis& analysis, const Target& target, const Policy& policy,
                           Goal goal);
  Planned plan_deterministically(Analysis& analysis, const Target& target, const Policy& policy,
                                 Goal goal);
  enum class Depth { outermost, inner };
  Planned plan_at(Depth depth, const Signature& signature, const Target& target,
                  const Policy& policy, Goal goal);
  void add_bundle(const std::filesystem::path& path);

  Settings settings_;
  Platform platform_;
  Tables tables_;
  std::optional<Recorder> recorder_;
  Counters counters_;
  Store store_;
  KernelLibrary library_;
  Results results_;
  CheckVerdicts check_verdicts_{store_};
  // One tuning at a time: rivals for the device would spoil each other's timings.
  ForkSafeMutex tuning_mutex_;

  struct OpenDevice {
    std::atomic<bool> ready{false};
    std::shared_ptr<Backend> backend;
  };
  ForkSafeMutex devices_mutex_;
  OpenDevice devices_[1 + kMostGpus];
};

}  // namespace accy
