#include "runtime/kernel_library.hpp"

#include <algorithm>
#include <chrono>
#include <system_error>
#include <thread>

#include "runtime/turn.hpp"

namespace accy {
namespace {

// Plans hold their own kernels, so forgetting an entry costs at most a read of the store.
constexpr std::size_t kMostEntries = 1024;
constexpr std::size_t kMostCompilerThreads = 8;

}  // namespace

struct KernelLibrary::Entry {
  Stamp stamp;
  std::uint64_t last_used = 0;  // under the library's lock

  Turn turn;
  std::optional<std::string> product;
  std::optional<Error> rejection;  // compiling again would only repeat it
  std::map<std::shared_ptr<Backend>, std::shared_ptr<const Kernel>> loaded;
  std::atomic<bool> settled{false};  // has a product or a rejection
};

Stamp KernelLibrary::stamp(const Source& source, Device::Kind kind,
                           const std::string& target) const {
  Compiler& compiler = platform_.compiler(kind);
  const std::vector<std::string> options = compiler.options(target);
  std::vector<std::string_view> inputs{source.text, target};
  if (source.architecture_specific) inputs.emplace_back("architecture-specific");
  inputs.insert(inputs.end(), options.begin(), options.end());
  return Stamp::of(source.name, inputs).with(compiler.identity());
}

std::shared_ptr<KernelLibrary::Entry> KernelLibrary::entry(const Source& source,
                                                           const DeviceInfo& device) {
  const Stamp wanted = stamp(source, device.kind, device.target);
  std::shared_ptr<Entry> evicted;  // unloaded after the lock is released
  const std::lock_guard lock(mutex_);
  auto found = entries_.find(wanted.text());
  if (found == entries_.end()) {
    if (entries_.size() >= kMostEntries) {
      const auto oldest = std::ranges::min_element(
          entries_, {}, [](const auto& item) { return item.second->last_used; });
      evicted = std::move(entries_.extract(oldest).mapped());
    }
    auto fresh = std::make_shared<Entry>();
    fresh->stamp = wanted;
    found = entries_.emplace(wanted.text(), std::move(fresh)).first;
  }
  found->second->last_used = ++clock_;
  return found->second;
}

const std::string& KernelLibrary::obtain(Entry& entry, const Source& source,
                                         const DeviceInfo& device) {
  if (entry.rejection) throw Error(*entry.rejection);
  if (entry.product) return *entry.product;

  entry.product = store_.get(entry.stamp);
  if (!entry.product && !device.portable_target.empty()) {
    entry.product = store_.get(stamp(source, device.kind, device.portable_target));
  }
  if (entry.product) {
    entry.settled = true;
    ++counters_.cache_hits;
    settings_.log.debug("read {} from the cache", entry.stamp.text());
    return *entry.product;
  }
  if (!settings_.jit) {
    fail(ErrorCode::missing_kernel, "{} is not in the cache, and ACCY_JIT or Config::jit is off",
         entry.stamp.text());
  }

  const auto start = std::chrono::steady_clock::now();
  try {
    entry.product = platform_.compiler(device.kind).compile(source, device.target);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::compile_failed) entry.rejection = error;
    entry.settled = entry.rejection.has_value();
    throw;
  }
  entry.settled = true;
  ++counters_.compiled;
  const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
  settings_.log.info("compiled {} in {}", entry.stamp.text(), duration_text(taken.count()));
  store_.put(entry.stamp, *entry.product);
  return *entry.product;
}

std::string KernelLibrary::product(const Source& source, const DeviceInfo& device) {
  const std::shared_ptr<Entry> found = entry(source, device);
  const std::lock_guard lock(found->turn);
  return obtain(*found, source, device);
}

std::shared_ptr<const Kernel> KernelLibrary::load(const Source& source, const Target& target) {
  const std::shared_ptr<Entry> found = entry(source, target.info);
  const std::lock_guard lock(found->turn);
  std::shared_ptr<const Kernel>& kernel = found->loaded[target.backend];
  if (!kernel) {
    kernel = target.backend->load(source.name, obtain(*found, source, target.info), target.stream);
    if (kernel->fell_back_to_ptx()) ++counters_.ptx_fallbacks;
  }
  return kernel;
}

void KernelLibrary::prefetch(std::span<const Source* const> sources, const DeviceInfo& device) {
  std::map<std::shared_ptr<Entry>, const Source*> distinct;
  for (const Source* source : sources) {
    if (auto found = entry(*source, device); !found->settled) distinct.emplace(found, source);
  }
  if (distinct.size() < 2) return;

  const std::vector<std::pair<std::shared_ptr<Entry>, const Source*>> missing(distinct.begin(),
                                                                              distinct.end());
  std::atomic<std::size_t> next{0};
  const auto work = [&] {
    for (std::size_t i = next++; i < missing.size(); i = next++) {
      const auto& [wanted, source] = missing[i];
      const std::lock_guard lock(wanted->turn);
      try {
        obtain(*wanted, *source, device);
      } catch (const std::exception& error) {
        settings_.log.debug("{}", error.what());
      }
    }
  };
  const std::size_t allowed =
      settings_.threads != 0 ? settings_.threads : std::thread::hardware_concurrency();
  std::vector<std::jthread> others;
  try {
    while (others.size() + 1 < std::min({missing.size(), allowed, kMostCompilerThreads})) {
      others.emplace_back(work);
    }
  } catch (const std::system_error& error) {
    settings_.log.debug("compiling on fewer threads: {}", error.what());
  }
  work();
}

}  // namespace accy
