#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "cache/store.hpp"
#include "runtime/platform.hpp"
#include "runtime/settings.hpp"

namespace accy {

struct Counters {
  std::atomic<std::uint64_t> compiled{0};
  std::atomic<std::uint64_t> cache_hits{0};
  std::atomic<std::uint64_t> tuned{0};
  std::atomic<std::uint64_t> planned{0};
  std::atomic<std::uint64_t> ptx_fallbacks{0};
};

// From source to loaded kernel: memory, then the store, then the compiler. Threads that miss on
// one kernel compile it once, and different kernels compile in parallel.
class KernelLibrary {
 public:
  KernelLibrary(const Settings& settings, const Platform& platform, const Store& store,
                Counters& counters)
      : settings_(settings), platform_(platform), store_(store), counters_(counters) {}

  // Throws `missing_kernel` instead of compiling, if compiling is off.
  std::string product(const Source& source, const DeviceInfo& device);
  std::shared_ptr<const Kernel> load(const Source& source, const Target& target);
  // Makes the products on several threads. A failure is thrown when that product is asked for.
  void prefetch(std::span<const Source* const> sources, const DeviceInfo& device);

 private:
  struct Entry;

  Stamp stamp(const Source& source, Device::Kind kind, const std::string& target) const;
  std::shared_ptr<Entry> entry(const Source& source, const DeviceInfo& device);
  // With the entry's lock held.
  const std::string& obtain(Entry& entry, const Source& source, const DeviceInfo& device);

  const Settings& settings_;
  const Platform& platform_;
  const Store& store_;
  Counters& counters_;

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Entry>> entries_;  // by stamp
  std::uint64_t clock_ = 0;
};

}  // namespace accy
