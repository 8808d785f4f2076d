#include <algorithm>
#include <chrono>
#include <cstring>
#include <new>

#include "jit/cpu/cpu.hpp"
#include "jit/cpu/memory.hpp"
#include "jit/cpu/plugin_loader.hpp"
#include "jit/cpu/pool.hpp"
#include "support/cores.hpp"
#include "support/float_mode.hpp"
#include "support/stack.hpp"
#include "support/text.hpp"

namespace accy::jit_cpu {
namespace {

// The application chooses the stacks of TBB's workers.
void drain_in_arena(void* loop, int thread) try {
  with_stack_room(kCallStackBytes, [=] { static_cast<Loop*>(loop)->drain(thread); });
} catch (const std::bad_alloc&) {
  return;
}

// The host that one launch hands to its kernel.
struct LaunchHost : CpuHost {
  const RunnerPlugin* runner;
  int threads;

  // The threads are those of the caller's TBB arena if it is in one, so that the application's
  // limits hold and its cores are not claimed twice; otherwise they are accy's pool.
  static void run_tasks(const CpuHost* base, std::int64_t tasks, Loop::Body body, void* context) {
    const auto& host = static_cast<const LaunchHost&>(*base);
    if (tasks > 1 && host.threads > 1 && host.runner->threads_usable()) {
      return host.run_in_parallel(tasks, body, context);
    }
    for (std::int64_t task = 0; task < tasks; ++task) body(context, task);
  }

  [[gnu::noinline]] void run_in_parallel(std::int64_t tasks, Loop::Body body, void* context) const {
    const int outer = pool::threads_of_current_loop();
    const AccyArena arena =
        outer != 0 ? AccyArena{std::min(threads, outer), false} : runner->callers_arena(threads);
    Loop loop(tasks, arena.threads, body, context);
    if (arena.threads > 1 && !arena.runs_loop) return pool::run(loop, arena.threads);
    if (arena.threads > 1) runner->run_in_arena(loop.width(), drain_in_arena, &loop);
    loop.drain(0);  // finds nothing left, unless no thread could get a stack
  }

  [[noreturn, gnu::noinline]] void throw_refusal() const {
    const auto& [a, b, c, d] = refused_values;
    throw detail::DataError(vformatted(refusal, fmt::make_format_args(a, b, c, d)));
  }
};

class CpuKernel final : public Kernel {
 public:
  CpuKernel(const std::string& name, const std::string& object) {
    const ForkDelay delay;
    runner_ = &runner_plugin(delay);
    AccyBytes reason{};
    handle_ = runner_->link(object.data(), object.size(), name.c_str(), &entry_, &reason);
    if (handle_ != nullptr) return;
    const std::string cause = take_bytes(reason);
    require_executable_memory();
    fail(ErrorCode::compile_failed, "cannot load the kernel {}: {}", name, cause);
  }
  CpuKernel(const CpuKernel&) = delete;
  CpuKernel& operator=(const CpuKernel&) = delete;
  ~CpuKernel() override { runner_->unlink(handle_); }

  void run(const void* arguments, int threads) const {
    const LaunchHost host{{LaunchHost::run_tasks}, runner_, threads};
    with_stack_room(kCallStackBytes,
                    [entry = entry_, arguments, &host] { entry(arguments, &host); });
    if (host.refusal != nullptr) host.throw_refusal();
  }

 private:
  const RunnerPlugin* runner_ = nullptr;
  void* handle_ = nullptr;
  CpuEntry entry_ = nullptr;
};

// Does each step at once, on the calling thread and those it borrows.
class CpuQueue final : public Queue {
 public:
  explicit CpuQueue(int threads) : threads_(threads) {}

  void launch(const Kernel& kernel, const Geometry& /*geometry*/,
              std::span<const std::uint64_t> arguments) override {
    static_cast<const CpuKernel&>(kernel).run(arguments.data(), threads_);
  }
  void fill(void* data, std::uint8_t byte, std::size_t bytes) override {
    if (bytes != 0) std::memset(data, byte, bytes);
  }
  void call(const HostFunction& function, std::span<const std::uint64_t> words) override {
    with_stack_room(kCallStackBytes, [&] { function({}, words); });
  }
  void* scratch(std::size_t bytes) override { return scratch_.take(bytes); }

 private:
  DefaultFloatMode mode_;
  Scratch scratch_;
  int threads_;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(int threads, bool vendor)
      : info_(this_machine(threads)), threads_(std::min(info_.units, Cores::of_process().count())) {
    info_.allows_vendor = vendor;
  }

  const DeviceInfo& info() const override { return info_; }

  bool has_all_units() override {
    if (threads_ == 1) return true;
    const ForkDelay delay;
    const RunnerPlugin& runner = runner_plugin(delay);
    if (!runner.threads_usable()) return false;
    const AccyArena arena = runner.callers_arena(threads_);
    return arena.threads == threads_ && (arena.runs_loop || pool::start_workers(threads_));
  }

  std::shared_ptr<const Kernel> load(const std::string& name, std::string binary,
                                     void* /*stream*/) override {
    return std::make_shared<CpuKernel>(name, binary);
  }

  void submit(const Work& work, void* /*stream*/) override {
    CpuQueue queue(threads_);
    work.enqueue(queue);
  }

  void launch(const Kernel& kernel, const Geometry& /*geometry*/,
              std::span<const std::uint64_t> arguments, void* /*stream*/) override {
    const DefaultFloatMode mode;
    static_cast<const CpuKernel&>(kernel).run(arguments.data(), threads_);
  }

  double time(const Work& work, int repeats, void* stream) override {
    const auto total_ns = [&](int runs) {
      const auto start = std::chrono::steady_clock::now();
      for (int i = 0; i < runs; ++i) submit(work, stream);
      const auto taken = std::chrono::steady_clock::now() - start;
      return std::chrono::duration<double, std::nano>(taken).count();
    };
    // What ran before may have left the data in another core's cache, or streamed it out of all.
    // That can triple the time of a short kernel, and takes it a few runs to undo.
    constexpr double kLongRunNs = 3e6;
    constexpr int kSettlingRuns = 2;
    const double first_ns = total_ns(1);
    if (first_ns > kLongRunNs) return (first_ns + total_ns(repeats - 1)) / repeats;
    total_ns(kSettlingRuns);
    return total_ns(repeats) / repeats;
  }

  void synchronize(void* /*stream*/) override {}
  bool capturing(void* /*stream*/) override { return false; }

  std::shared_ptr<void> allocate(std::size_t bytes) override { return allocate_buffer(bytes); }
  void upload(void* device, const void* host, std::size_t bytes, void* /*stream*/) override {
    if (bytes != 0) std::memmove(device, host, bytes);
  }
  void download(void* host, const void* device, std::size_t bytes, void* /*stream*/) override {
    if (bytes != 0) std::memmove(host, device, bytes);
  }

 private:
  DeviceInfo info_;
  int threads_;  // more than there are cores would only take turns
};

}  // namespace

std::shared_ptr<Backend> open(int threads, bool vendor) {
  return std::make_shared<CpuBackend>(threads, vendor);
}

}  // namespace accy::jit_cpu
