#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "cache/store.hpp"
#include "runtime/base/platform.hpp"
#include "runtime/base/settings.hpp"
#include "support/process.hpp"

namespace accy {

struct Counters {
  std::atomic<std::uint64_t> compiled{0};
  std::atomic<std::uint64_t> cache_hits{0};
  std::atomic<std::uint64_t> tuned{0};
  std::atomic<std::uint64_t> planned{0};
  std::atomic<std::uint64_t> ptx_fallbacks{0};
};

using Kernels = std::vector<std::shared_ptr<const Kernel>>;

// One for each launch, in order.
std::vector<const Source*> sources_of(const Program& program);

// From source to loaded kernel: memory, then bundles, then the store, then the compiler. Threads
// that miss on one kernel compile it once, and different kernels compile in parallel.
class KernelLibrary {
 public:
  KernelLibrary(const Settings& settings, const Platform& platform, const Store& store,
                Counters& counters)
      : settings_(settings), platform_(platform), store_(store), counters_(counters) {}

  // Products by stamp, and what to say of them if one is missing. Only before the first look-up.
  void add_bundled(std::map<std::string, std::string> products, std::string description);

  // Covers all but the compiler's identity, which the store's stamp adds.
  Stamp stamp(const Source& source, Device::Kind kind, const std::string& target) const;

  // These throw `missing_kernel` if compiling is off, or if there are bundles and no compiler.
  std::string product(const Source& source, const DeviceInfo& device);
  void require(std::span<const Source* const> sources, const DeviceInfo& device);
  Kernels load(std::span<const Source* const> sources, const Target& target);

  // Makes the products on several threads. A failure is thrown when that product is asked for.
  void prefetch(std::span<const Source* const> sources, const DeviceInfo& device);

 private:
  struct Entry;
  struct Hold;
  struct Wanted {
    std::shared_ptr<Entry> entry;
    const Source* source;
  };

  std::shared_ptr<Entry> entry(const Source& source, const DeviceInfo& device);
  std::vector<Wanted> fetch(std::span<const Source* const> sources, const DeviceInfo& device);
  std::optional<std::string> at_hand(const Stamp& exact, const Source& source,
                                     const DeviceInfo& device) const;
  std::string compile(const Source& source, const DeviceInfo& device) const;
  const std::string& obtain(Hold& hold, const Source& source, const DeviceInfo& device);

  const Settings& settings_;
  const Platform& platform_;
  const Store& store_;
  Counters& counters_;
  std::map<std::string, std::string> bundled_;
  std::vector<std::string> bundle_descriptions_;

  Mutex mutex_;
  std::map<std::string, std::shared_ptr<Entry>> entries_;  // by stamp
  std::uint64_t clock_ = 0;
};

}  // namespace accy
