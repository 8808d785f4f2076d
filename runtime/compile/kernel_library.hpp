// From source to loaded kernel: memory, then bundles, then the cache, then the compiler. Threads
// that miss on one kernel compile it once, and different kernels compile in parallel.
//
// Memory is searched by Source::text, which is short since it only names its includes. They are
// pasted in, and the whole is hashed into a stamp, only for a kernel that is not in memory.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "cache/store.hpp"
#include "runtime/base/platform.hpp"
#include "runtime/base/settings.hpp"
#include "runtime/compile/bundle.hpp"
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

// Why a kernel cannot be had: `compile_failed`, or `missing_kernel` if it may not be compiled, or
// if there are bundles and no compiler. Planning then tries another, so this is returned and not
// thrown.
using KernelFailure = std::optional<Error>;

// One for each launch, in order.
std::vector<const Source*> sources_of(const Program& program);

class KernelLibrary {
 public:
  KernelLibrary(const Settings& settings, const Platform& platform, const Store& store,
                Counters& counters)
      : settings_(settings), platform_(platform), store_(store), counters_(counters) {}

  // Takes the bundle's kernels, if they are this version's. Only before the first look-up.
  void add_bundle(const std::string& name, Bundle& bundle);

  // Covers all but the compiler's identity, which the cache's stamp adds.
  Stamp stamp(const Source& source, const DeviceInfo& device);

  // Gets the binaries, compiling on several threads. It needs no device.
  KernelFailure compile(std::span<const Source* const> sources, const Target& target);
  // The same, and then sets `kernels` to one for each source.
  KernelFailure load(std::span<const Source* const> sources, const Target& target,
                     Kernels& kernels);
  // Throws its failure.
  std::string binary(const Source& source, const DeviceInfo& device);

 private:
  struct Entry;
  struct LockedEntry;
  using Entries = std::vector<std::shared_ptr<Entry>>;

  Stamp hash(const Source& source, Device::Kind kind, std::string_view target) const;
  std::shared_ptr<Entry> entry(const Source& source, const DeviceInfo& device);
  Entries entries_compiled_in_parallel(std::span<const Source* const> sources,
                                       const Target& target);
  KernelFailure obtain(LockedEntry& locked, const Target& target);
  KernelFailure read_binary(Entry& entry, const Target& target,
                            std::optional<std::string>& binary) const;
  KernelFailure load_binary(Entry& entry, const Target& target);

  const Settings& settings_;
  const Platform& platform_;
  const Store& store_;
  Counters& counters_;
  std::map<std::string, std::string> bundled_;  // binaries by stamp
  std::vector<std::string> bundle_descriptions_;

  Mutex mutex_;
  std::unordered_multimap<std::size_t, std::shared_ptr<Entry>> entries_;  // by hash of short text
  std::uint64_t clock_ = 0;
};

}  // namespace accy
