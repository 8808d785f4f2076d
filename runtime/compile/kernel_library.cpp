#include "runtime/compile/kernel_library.hpp"

#include <algorithm>
#include <chrono>
#include <set>

#include "runtime/base/background.hpp"
#include "support/loader.hpp"
#include "support/stack.hpp"
#include "support/thread.hpp"

namespace accy {
namespace {

// Plans hold their own kernels, so forgetting an entry costs at most a read of the store.
constexpr std::size_t kMostEntries = 1024;
constexpr std::size_t kMostCompilerThreads = 8;

}  // namespace

std::vector<const Source*> sources_of(const Program& program) {
  std::vector<const Source*> sources;
  for (const Step& step : program.steps) {
    if (const auto* launch = std::get_if<Launch>(&step)) sources.push_back(&launch->source);
  }
  return sources;
}

struct KernelLibrary::Entry {
  Stamp stamp;
  std::uint64_t last_used = 0;  // under the library's lock

  ForkSafeMutex turn;  // what follows is changed with it, and within a ForkDelay
  std::optional<std::string> product;
  std::optional<Error> rejection;  // compiling again would only repeat it
  std::map<std::shared_ptr<Backend>, std::shared_ptr<const Kernel>> loaded;
  std::atomic<bool> settled{false};  // has a product or a rejection
};

// An entry's turn.
struct KernelLibrary::Hold {
  explicit Hold(std::shared_ptr<Entry> wanted)
      : entry(std::move(wanted)), lock(lock_unless_loading(entry->turn)) {
    if (lock) return;
    // The holder may be waiting for the loader, to open a compiler. Then the work is done twice.
    const auto shared = std::exchange(entry, std::make_shared<Entry>());
    entry->stamp = shared->stamp;
    lock = std::unique_lock(entry->turn);
  }

  std::shared_ptr<Entry> entry;
  std::unique_lock<ForkSafeMutex> lock;
};

void KernelLibrary::add_bundled(std::map<std::string, std::string> products,
                                std::string description) {
  bundled_.merge(products);
  bundle_descriptions_.push_back(std::move(description));
}

Stamp KernelLibrary::stamp(const Source& source, Device::Kind kind,
                           const std::string& target) const {
  Compiler& compiler = platform_.compiler(kind);
  const std::vector<std::string> options = compiler.options(target);
  std::vector<std::string_view> inputs{source.text, target};
  if (source.architecture_specific) inputs.emplace_back("architecture-specific");
  inputs.insert(inputs.end(), options.begin(), options.end());
  return Stamp::of(source.name, inputs);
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

std::optional<std::string> KernelLibrary::at_hand(const Stamp& exact, const Source& source,
                                                  const DeviceInfo& device) const {
  const auto portable = [&] { return stamp(source, device.kind, device.portable_target); };
  const bool has_portable = !device.portable_target.empty();
  if (!bundled_.empty()) {
    auto found = bundled_.find(exact.text());
    if (found == bundled_.end() && has_portable) found = bundled_.find(portable().text());
    if (found != bundled_.end()) return found->second;
  }

  const auto missing = [&](std::string_view cause) {
    const std::string bundles =
        bundle_descriptions_.empty() ? "" : " or in " + joined(bundle_descriptions_, " or ");
    fail(ErrorCode::missing_kernel, "{} for {} is not in the cache{}, and {}", exact.text(),
         device.target, bundles, cause);
  };
  std::string compiler;
  try {
    compiler = platform_.compiler(device.kind).identity();
  } catch (const Error& error) {
    if (settings_.jit && bundle_descriptions_.empty()) throw;
    missing(error.what());
  }
  std::optional<std::string> product = store_.get(exact.with(compiler));
  if (!product && has_portable) product = store_.get(portable().with(compiler));
  if (!product && !settings_.jit) missing("ACCY_JIT or Config::jit is off");
  return product;
}

std::string KernelLibrary::compile(const Source& source, const DeviceInfo& device) const {
  Compiler* compiler = &platform_.compiler(device.kind);
  const auto product = std::make_shared<std::string>();
  // NVRTC crashes if its exit handlers run during a compile. The Clang plugin has none.
  const auto work = [compiler, product, source, target = device.target] {
    with_stack_room(kCompilerStackBytes, [&] { *product = compiler->compile(source, target); });
  };
  background::aside(work,
                    device.is_cuda() ? background::AtExit::finish : background::AtExit::abandon);
  return std::move(*product);
}

const std::string& KernelLibrary::obtain(Hold& hold, const Source& source,
                                         const DeviceInfo& device) {
  Entry& entry = *hold.entry;
  if (entry.rejection) throw Error(*entry.rejection);
  if (entry.product) return *entry.product;

  std::optional<std::string> product = at_hand(entry.stamp, source, device);
  std::optional<Error> rejection;
  const auto settle = [&] {
    const ForkDelay delay;
    entry.product = std::move(product);
    entry.rejection = std::move(rejection);
    entry.settled = true;
  };
  if (product) {
    settle();
    ++counters_.cache_hits;
    settings_.log.debug("read {} from a bundle or the cache", entry.stamp.text());
    return *entry.product;
  }

  // The application must not wait for a compile of low priority, so it may make its own meanwhile.
  if (background::is_this_thread()) hold.lock.unlock();
  const auto start = std::chrono::steady_clock::now();
  try {
    product = compile(source, device);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::compile_failed) throw;
    rejection = error;
  }
  if (!hold.lock.owns_lock()) hold.lock.lock();
  if (entry.product) return *entry.product;
  settle();
  if (entry.rejection) throw Error(*entry.rejection);

  ++counters_.compiled;
  const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
  const Stamp stored = entry.stamp.with(platform_.compiler(device.kind).identity());
  settings_.log.info("compiled {} in {}", stored.text(), duration_text(taken.count()));
  store_.put(stored, *entry.product);
  return *entry.product;
}

std::string KernelLibrary::product(const Source& source, const DeviceInfo& device) {
  Hold hold(entry(source, device));
  return obtain(hold, source, device);
}

void KernelLibrary::require(std::span<const Source* const> sources, const DeviceInfo& device) {
  for (const auto& [found, source] : fetch(sources, device)) {
    Hold hold(found);
    obtain(hold, *source, device);
  }
}

Kernels KernelLibrary::load(std::span<const Source* const> sources, const Target& target) {
  Kernels kernels;
  for (const auto& [found, source] : fetch(sources, target.info)) {
    Hold hold(found);
    const std::string& product = obtain(hold, *source, target.info);
    auto loaded = hold.entry->loaded.find(target.backend);
    if (loaded == hold.entry->loaded.end()) {
      auto kernel = target.backend->load(source->name, product, target.stream);
      if (kernel->registers() < source->registers) {
        fail(ErrorCode::compile_failed, "{} has {} registers a thread, but its warps trade {}",
             source->name, kernel->registers(), source->registers);
      }
      if (kernel->fell_back_to_ptx()) ++counters_.ptx_fallbacks;
      const ForkDelay delay;
      loaded = hold.entry->loaded.emplace(target.backend, std::move(kernel)).first;
    }
    kernels.push_back(loaded->second);
  }
  return kernels;
}

void KernelLibrary::prefetch(std::span<const Source* const> sources, const DeviceInfo& device) {
  fetch(sources, device);
}

std::vector<KernelLibrary::Wanted> KernelLibrary::fetch(std::span<const Source* const> sources,
                                                        const DeviceInfo& device) {
  std::vector<Wanted> all;
  std::vector<Wanted> missing;
  std::set<const Entry*> distinct;
  for (const Source* source : sources) {
    const Wanted& wanted = all.emplace_back(Wanted{entry(*source, device), source});
    if (!wanted.entry->settled && distinct.insert(wanted.entry.get()).second) {
      missing.push_back(wanted);
    }
  }
  if (missing.size() < 2 || !settings_.jit || background::is_this_thread() || is_inside_loader()) {
    return all;
  }

  std::atomic<std::size_t> next{0};
  const auto work = [&] {
    for (std::size_t i = next++; i < missing.size(); i = next++) {
      try {
        Hold hold(missing[i].entry);
        obtain(hold, *missing[i].source, device);
      } catch (const std::exception& error) {
        settings_.log.debug("{}", error.what());
      }
    }
  };
  const std::size_t allowed = settings_.threads != 0 ? settings_.threads : default_thread_count();
  std::vector<Thread> others;
  try {
    while (others.size() + 1 < std::min({missing.size(), allowed, kMostCompilerThreads})) {
      others.emplace_back("accy-compiler", work);
    }
  } catch (const Error& error) {
    settings_.log.debug("compiling on fewer threads: {}", error.what());
  }
  work();
  return all;
}

}  // namespace accy
