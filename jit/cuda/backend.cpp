#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "jit/cuda/context.hpp"
#include "jit/cuda/cuda.hpp"
#include "jit/cuda/locate.hpp"
#include "jit/cuda/module.hpp"
#include "jit/cuda/queue.hpp"
#include "jit/cuda/refusals.hpp"
#include "support/text.hpp"

namespace accy::jit_cuda {
namespace {

class Event {
 public:
  explicit Event(const StreamScope& scope) : scope_(scope) {
    check(scope_.api().create_event(&event_, CU_EVENT_DEFAULT), "create an event");
  }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() { scope_.api().destroy_event(event_); }

  void record() const {
    check(scope_.api().record_event(event_, scope_.stream()), "record an event");
  }

  // Waits. An interval too short for events to resolve counts as their resolution, not as zero.
  double nanoseconds_since(const Event& start) const {
    constexpr double kResolutionNs = 500;
    check(scope_.api().synchronize_event(event_), "wait for the timed work");
    float milliseconds = 0;
    check(scope_.api().elapsed_time(&milliseconds, start.event_, event_), "read the elapsed time");
    return std::max(1e6 * milliseconds, kResolutionNs);
  }

 private:
  const StreamScope& scope_;
  CUevent event_ = nullptr;
};

// There is one for each device and `vendor`, shared by all runtimes and never destroyed.
class CudaBackend final : public Backend {
 public:
  CudaBackend(int index, bool vendor) : gpu_(index), info_(gpu_.properties()) {
    info_.allows_vendor = vendor;
  }

  const DeviceInfo& info() const override { return info_; }

  std::shared_ptr<const Kernel> load(const std::string& name, std::string binary,
                                     void* stream) override {
    return std::make_shared<Module>(name, std::move(binary), StreamScope(gpu_, stream));
  }

  void submit(const Work& work, void* stream) override {
    const StreamScope scope(gpu_, stream);
    scope.require_can_enqueue();
    StreamQueue queue(scope);
    work.enqueue(queue);
  }

  double time(const Work& work, int repeats, void* stream) override {
    const StreamScope scope(gpu_, stream);
    scope.require_can_wait("time a kernel");
    const RelaxedCapture relaxed(scope.api());
    const Event start(scope);
    const Event stop(scope);
    start.record();
    try {
      for (int repeat = 0; repeat < repeats; ++repeat) {
        StreamQueue queue(scope, StreamQueue::Awaited::yes);
        work.enqueue(queue);
      }
      stop.record();
    } catch (...) {
      scope.api().synchronize_stream(scope.stream());
      throw;
    }
    return stop.nanoseconds_since(start) / std::max(repeats, 1);
  }

  void synchronize(void* stream) override {
    finish(stream, "synchronize", [](const StreamScope&) { return CUDA_SUCCESS; });
  }

  void report_refusal(void* stream) override {
    report_refusal_to_stream(StreamScope(gpu_, stream));
  }

  bool capturing(void* stream) override { return StreamScope(gpu_, stream).capturing(); }

  std::shared_ptr<void> allocate(std::size_t bytes) override { return allocate_in(nullptr, bytes); }

  std::shared_ptr<void> allocate_in(void* stream, std::size_t bytes) override {
    if (bytes == 0) return nullptr;
    const StreamScope scope(gpu_, stream);
    const RelaxedCapture relaxed(scope.api());
    CUdeviceptr memory = 0;
    if (const CUresult result = scope.api().allocate(&memory, bytes); result != CUDA_SUCCESS) {
      raise(result, formatted("allocate {} bytes on cuda:{}", bytes, gpu_.index()));
    }
    return {reinterpret_cast<void*>(memory), [this, stream](void* data) { release(data, stream); }};
  }

  std::optional<std::size_t> free_bytes(void* stream) override {
    const StreamScope scope(gpu_, stream);
    const RelaxedCapture relaxed(scope.api());
    std::size_t free = 0;
    std::size_t total = 0;
    check(scope.api().free_memory(&free, &total), "read the GPU's free memory");
    return free;
  }

  // The default priority is the least.
  void* side_stream(void* stream) override {
    const StreamScope scope(gpu_, stream);
    Context& context = scope.context();
    std::call_once(context.side_stream_made, [&] {
      const RelaxedCapture relaxed(scope.api());
      check(scope.api().create_stream(&context.side_stream, CU_STREAM_NON_BLOCKING),
            "create a stream");
    });
    return context.side_stream;
  }

  void upload(void* device, const void* host, std::size_t bytes, void* stream) override {
    if (bytes == 0) return;
    finish(stream, "copy to the GPU", [&](const StreamScope& scope) {
      return scope.api().upload_async(reinterpret_cast<CUdeviceptr>(device), host, bytes,
                                      scope.stream());
    });
  }

  void download(void* host, const void* device, std::size_t bytes, void* stream) override {
    if (bytes == 0) return;
    finish(stream, "copy from the GPU", [&](const StreamScope& scope) {
      return scope.api().download_async(host, reinterpret_cast<CUdeviceptr>(device), bytes,
                                        scope.stream());
    });
  }

 private:
  // Enqueues, then waits for the stream: the host's side of a copy may be pageable or pinned, and
  // the wait is what is right for both.
  template <class Enqueue>
  void finish(void* stream, std::string_view action, const Enqueue& enqueue) {
    const StreamScope scope(gpu_, stream);
    scope.require_can_wait(action);
    const RelaxedCapture relaxed(scope.api());
    check(enqueue(scope), action);
    check(scope.api().synchronize_stream(scope.stream()), action);
  }

  void release(void* data, void* stream) noexcept try {
    if (!can_release()) return;
    const StreamScope scope(gpu_, stream);
    const RelaxedCapture relaxed(scope.api());
    scope.api().free(reinterpret_cast<CUdeviceptr>(data));
  } catch (const std::exception&) {
    return;  // the context is gone, and the memory with it
  }

  Gpu gpu_;
  DeviceInfo info_;
};

}  // namespace

std::shared_ptr<Backend> open(int index, bool vendor) {
  int count = 0;
  check(driver().device_count(&count), "count the GPUs");
  if (count == 0) fail(ErrorCode::unavailable, "the CUDA driver finds no GPU");
  if (index < 0 || index >= count) {
    refuse("there is no cuda:{}; the last GPU is cuda:{}", index, count - 1);
  }

  struct Table {
    std::mutex mutex;
    std::map<std::pair<int, bool>, std::shared_ptr<Backend>> opened;
  };
  static Table& table = *new Table;
  const std::lock_guard lock(table.mutex);
  std::shared_ptr<Backend>& backend = table.opened[{index, vendor}];
  if (!backend) backend = std::make_shared<CudaBackend>(index, vendor);
  return backend;
}

std::vector<Dependency> dependencies() {
  const auto find_driver = [] {
    driver();
    return formatted("{}, CUDA {}", driver_library().path, driver_library().text);
  };
  return {Dependency::probe("CUDA driver", find_driver),
          Dependency::probe("NVRTC", [] { return nvrtc_path().string(); })};
}

int device_count() try {
  int count = 0;
  return driver().device_count(&count) == CUDA_SUCCESS ? count : 0;
} catch (const Error&) {
  return 0;
}

}  // namespace accy::jit_cuda
