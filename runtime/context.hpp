// All that one Runtime owns. It decides nothing: planning and tuning are functions that take it.
#pragma once

#include <atomic>
#include <memory>

#include "accy/runtime.hpp"
#include "runtime/call/signature.hpp"
#include "runtime/compile/kernel_library.hpp"
#include "runtime/tables/results.hpp"
#include "runtime/tables/tables.hpp"
#include "runtime/tables/thread_counts.hpp"
#include "runtime/tables/verdicts.hpp"

namespace accy {

// Each part is safe from many threads.
struct Context {
  // Reads the tables and bundles. Refuses bad ones, and pins for unknown ops.
  explicit Context(const Config& config, Platform parts = {});

  const Family& family(std::string_view name) const { return find_family(platform.families, name); }
  // Opens the device at its first use.
  const std::shared_ptr<Backend>& backend(Device device);
  Stats stats() const;

  const Settings settings;
  const Platform platform;
  Counters counters;
  const Store store{settings.cache_dir, settings.cache_max, settings.log};
  KernelLibrary library{settings, platform, store, counters};

  // The evidence for a choice: tables, this machine's tuning results, and its checks of kernels.
  Tables tables{platform.shipped_tables, settings.log};
  Results results{store, settings.log};
  ThreadCounts thread_counts;
  CheckVerdicts verdicts{store};
  // One tuning at a time: two at once would spoil each other's timings.
  ForkSafeMutex tuning_mutex;

 private:
  static constexpr int kMostGpus = 64;
  struct Slot {
    std::atomic<bool> ready{false};
    std::shared_ptr<Backend> backend;
  };

  ForkSafeMutex opening_;
  Slot slots_[1 + kMostGpus];
};

}  // namespace accy
