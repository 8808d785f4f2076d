#include "runtime/compile/kernel_library.hpp"

#include <algorithm>
#include <chrono>

#include "support/loader.hpp"
#include "support/stack.hpp"
#include "support/thread.hpp"

namespace accy {
namespace {

// Plans hold their own kernels, so forgetting an entry costs at most a read of the cache.
constexpr std::size_t kMostEntries = 1024;

// Compilers and back ends throw when they reject code. Their other errors are passed on.
template <class Action>
KernelFailure rejection_by(Action action) try {
  action();
  return std::nullopt;
} catch (const Error& error) {
  if (error.code() != ErrorCode::compile_failed) throw;
  return error;
}

}  // namespace

std::vector<const Source*> sources_of(const Program& program) {
  std::vector<const Source*> sources;
  for (const Step& step : program.steps) {
    if (const auto* launch = std::get_if<Launch>(&step)) sources.push_back(&launch->source);
  }
  return sources;
}

struct KernelLibrary::Entry {
  Entry(Source code, std::string_view compiled_for, Stamp hashed)
      : source(std::move(code)), target(compiled_for), stamp(std::move(hashed)) {}

  const Source source;
  const std::string target;
  const Stamp stamp;
  std::uint64_t last_used = 0;  // under the library's lock

  // Held by the caller that compiles it. `mutex` is not, so that others can see that it is missing.
  ForkSafeMutex compiling;
  ForkSafeMutex mutex;                  // what follows is changed with it, and within a ForkDelay
  std::optional<Stamp> portable_stamp;  // for the device's portable target, once it is needed
  std::optional<std::string> binary;
  KernelFailure rejection;  // compiling again would only repeat it
  std::map<std::shared_ptr<Backend>, std::shared_ptr<const Kernel>> loaded;
  std::atomic<bool> settled{false};  // has a binary or a rejection
};

struct KernelLibrary::LockedEntry {
  explicit LockedEntry(std::shared_ptr<Entry> shared)
      : entry(std::move(shared)), lock(lock_unless_loading(entry->mutex)) {
    if (lock) return;
    // The holder may be waiting for the loader, to open a compiler. Then the work is done twice.
    entry = std::make_shared<Entry>(entry->source, entry->target, entry->stamp);
    lock = std::unique_lock(entry->mutex);
  }

  std::shared_ptr<Entry> entry;
  std::unique_lock<ForkSafeMutex> lock;
};

void KernelLibrary::add_bundle(const std::string& name, Bundle& bundle) {
  if (bundle.version == accy_version()) {
    bundled_.merge(bundle.kernels);
    bundle_descriptions_.push_back(
        formatted("the {} (for {})", name, joined(bundle.targets, "; ")));
    return;
  }
  const std::string maker = formatted("accy {}", in_quotes(bundle.version));
  bundle_descriptions_.push_back(formatted("the {} (of {})", name, maker));
  settings_.log.warn("the kernels of the {} are for {}, so accy {} uses only its table", name,
                     maker, accy_version());
}

Stamp KernelLibrary::hash(const Source& source, Device::Kind kind, std::string_view target) const {
  const std::string text = source.full_text();
  const std::vector<std::string> options = platform_.compiler(kind).options(target);
  std::vector<std::string_view> inputs{text, target};
  if (source.architecture_specific) inputs.emplace_back("architecture-specific");
  inputs.insert(inputs.end(), options.begin(), options.end());
  return Stamp::of(source.name, inputs);
}

Stamp KernelLibrary::stamp(const Source& source, const DeviceInfo& device) {
  return entry(source, device)->stamp;
}

std::shared_ptr<KernelLibrary::Entry> KernelLibrary::entry(const Source& source,
                                                           const DeviceInfo& device) {
  const std::size_t key = std::hash<std::string>()(source.text);
  std::shared_ptr<Entry> evicted;  // unloaded after the lock is released
  std::unique_lock lock(mutex_);
  const auto find = [&]() -> std::shared_ptr<Entry> {
    for (auto [at, end] = entries_.equal_range(key); at != end; ++at) {
      if (at->second->source != source || at->second->target != device.target) continue;
      at->second->last_used = ++clock_;
      return at->second;
    }
    return nullptr;
  };
  if (auto found = find()) return found;

  lock.unlock();
  auto fresh =
      std::make_shared<Entry>(source, device.target, hash(source, device.kind, device.target));
  lock.lock();
  if (auto found = find()) return found;
  if (entries_.size() >= kMostEntries) {
    const auto oldest = std::ranges::min_element(
        entries_, {}, [](const auto& item) { return item.second->last_used; });
    evicted = std::move(entries_.extract(oldest).mapped());
  }
  fresh->last_used = ++clock_;
  return entries_.emplace(key, std::move(fresh))->second;
}

// From a bundle or the cache. To find none is no failure, if it can be compiled.
KernelFailure KernelLibrary::read_binary(Entry& entry, const Target& target,
                                         std::optional<std::string>& binary) const {
  const DeviceInfo& device = target.info;
  std::vector<Stamp> stamps{entry.stamp};
  if (!device.portable_target.empty()) {
    if (!entry.portable_stamp) {
      Stamp portable = hash(entry.source, device.kind, device.portable_target);
      const ForkDelay delay;
      entry.portable_stamp = std::move(portable);
    }
    stamps.push_back(*entry.portable_stamp);
  }
  for (const Stamp& stamp : stamps) {
    const auto found = bundled_.find(stamp.text());
    if (found == bundled_.end()) continue;
    binary = found->second;
    return std::nullopt;
  }

  const auto missing = [&](std::string_view cause) {
    const std::string bundles =
        bundle_descriptions_.empty() ? "" : " or in " + joined(bundle_descriptions_, " or ");
    return Error(ErrorCode::missing_kernel,
                 formatted("{} for {} is not in the cache{}, and {}", entry.stamp.text(),
                           device.target, bundles, cause));
  };
  std::string compiler;
  try {
    compiler = platform_.compiler(device.kind).identity();
  } catch (const Error& error) {
    if (settings_.jit && bundle_descriptions_.empty()) throw;
    return missing(error.what());
  }
  for (const Stamp& stamp : stamps) {
    if (!binary) binary = store_.get(stamp.with(compiler));
  }
  if (!binary && !settings_.jit) return missing("ACCY_JIT or Config::jit is off");
  if (!binary && !target.may_compile) return missing("this call does not wait for a compiler");
  return std::nullopt;
}

// Gives the entry its binary.
KernelFailure KernelLibrary::obtain(LockedEntry& locked, const Target& target) {
  Entry& entry = *locked.entry;
  if (entry.settled) return entry.rejection;

  const auto binary = std::make_shared<std::optional<std::string>>();
  const auto settle = [&](KernelFailure rejection) {
    const ForkDelay delay;
    entry.binary = std::move(*binary);
    entry.rejection = std::move(rejection);
    entry.settled = true;
  };
  if (KernelFailure missing = read_binary(entry, target, *binary)) return missing;
  if (*binary) {
    settle(std::nullopt);
    ++counters_.cache_hits;
    settings_.log.debug("read {} from a bundle or the cache", entry.stamp.text());
    return std::nullopt;
  }

  Compiler* compiler = &platform_.compiler(target.info.kind);
  const auto work = [compiler, binary, source = entry.source, name = entry.target] {
    with_stack_room(kCompilerStackBytes, [&] { *binary = compiler->compile(source, name); });
  };
  // Whoever took the lock meanwhile might wait for the loader.
  if (!is_inside_loader()) locked.lock.unlock();
  // The application must not wait for a compile of low priority, so it may make its own meanwhile.
  std::unique_lock<ForkSafeMutex> alone;
  if (target.job == nullptr) alone = lock_unless_loading(entry.compiling);
  const auto start = std::chrono::steady_clock::now();
  KernelFailure rejection = rejection_by([&] {
    if (entry.settled) return;
    target.job != nullptr ? target.job->aside(work, background::AtExit::abandon) : work();
  });
  if (!locked.lock) locked.lock.lock();
  if (entry.settled) return entry.rejection;
  settle(std::move(rejection));
  if (entry.rejection) return entry.rejection;

  ++counters_.compiled;
  const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
  const Stamp stored = entry.stamp.with(compiler->identity());
  settings_.log.info("compiled {} in {}", stored.text(), duration_text(taken.count()));
  store_.put(stored, *entry.binary);
  return std::nullopt;
}

KernelFailure KernelLibrary::load_binary(Entry& entry, const Target& target) {
  if (entry.loaded.contains(target.backend)) return std::nullopt;
  const Source& source = entry.source;
  return rejection_by([&] {
    auto kernel = target.backend->load(source.name, *entry.binary, target.stream);
    if (kernel->registers() < source.registers) {
      fail(ErrorCode::compile_failed, "{} has {} registers a thread, but its warps trade {}",
           source.name, kernel->registers(), source.registers);
    }
    if (kernel->fell_back_to_ptx()) ++counters_.ptx_fallbacks;
    const ForkDelay delay;
    entry.loaded.emplace(target.backend, std::move(kernel));
  });
}

std::string KernelLibrary::binary(const Source& source, const DeviceInfo& device) {
  LockedEntry locked(entry(source, device));
  if (const KernelFailure failure = obtain(locked, Target(device))) throw Error(*failure);
  return *locked.entry->binary;
}

KernelFailure KernelLibrary::compile(std::span<const Source* const> sources, const Target& target) {
  for (const auto& found : entries_compiled_in_parallel(sources, target)) {
    LockedEntry locked(found);
    if (KernelFailure failure = obtain(locked, target)) return failure;
  }
  return std::nullopt;
}

KernelFailure KernelLibrary::load(std::span<const Source* const> sources, const Target& target,
                                  Kernels& kernels) {
  kernels.clear();
  for (const auto& found : entries_compiled_in_parallel(sources, target)) {
    LockedEntry locked(found);
    if (KernelFailure failure = obtain(locked, target)) return failure;
    if (KernelFailure failure = load_binary(*locked.entry, target)) return failure;
    kernels.push_back(locked.entry->loaded.at(target.backend));
  }
  return std::nullopt;
}

// Where threads would not help, or fail, the entries are left for the caller to fill one by one.
KernelLibrary::Entries KernelLibrary::entries_compiled_in_parallel(
    std::span<const Source* const> sources, const Target& target) {
  Entries all;
  Entries missing;
  for (const Source* source : sources) {
    const auto& found = all.emplace_back(entry(*source, target.info));
    if (!found->settled && std::ranges::count(missing, found) == 0) missing.push_back(found);
  }
  const bool compiles_here = settings_.jit && target.may_compile && target.job == nullptr;
  if (missing.size() < 2 || !compiles_here || is_inside_loader()) return all;

  std::atomic<std::size_t> next{0};
  const auto work = [&] {
    for (std::size_t i = next++; i < missing.size(); i = next++) {
      try {
        LockedEntry locked(missing[i]);
        obtain(locked, target);
      } catch (const std::exception& error) {
        settings_.log.debug("{}", error.what());
      }
    }
  };
  const std::size_t allowed = settings_.threads != 0 ? settings_.threads : default_thread_count();
  std::vector<Thread> others;
  try {
    while (others.size() + 1 < std::min(missing.size(), allowed)) {
      others.emplace_back("accy-compiler", work);
    }
  } catch (const Error& error) {
    settings_.log.debug("compiling on fewer threads: {}", error.what());
  }
  work();
  return all;
}

}  // namespace accy
