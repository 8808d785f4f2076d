// Working in the caller's context and stream, and leaving both as they were.
#pragma once

#include <atomic>
#include <mutex>
#include <string_view>

#include "jit/cuda/driver.hpp"
#include "jit/cuda/per_context.hpp"
#include "jit/cuda/transient.hpp"
#include "jit/device_info.hpp"

namespace accy::jit_cuda {

// What accy keeps for one context.
struct Context {
  CUdevice device = 0;
  std::once_flag pool_made{};
  CUmemoryPool pool = nullptr;  // stays null where the device has no pools
  std::once_flag side_stream_made{};
  CUstream side_stream = nullptr;
  TransientModules transient_modules{};
};

// One device, and the contexts in which it has been used.
class Gpu {
 public:
  explicit Gpu(int index);

  int index() const { return index_; }
  CUdevice device() const { return device_; }
  int attribute(CUdevice_attribute which) const;
  std::size_t memory_bytes() const;
  // Needs no context, so listing devices creates none.
  DeviceInfo properties() const;

 private:
  friend class StreamScope;

  int index_;
  CUdevice device_ = 0;
  std::atomic<CUcontext> primary_ = nullptr;  // never released: the last release would reset it
  PerContext<Context> contexts_;              // also other devices', if callers had them current
};

// Makes a stream's context current for its own lifetime. A default stream belongs to the thread's
// context if that is one of this device, and else to the device's primary context. Any other
// stream must be this device's.
class StreamScope {
 public:
  StreamScope(Gpu& gpu, void* stream);

  const Driver& api() const { return api_; }
  const Gpu& gpu() const { return gpu_; }
  CUstream stream() const { return stream_; }
  ContextId context_id() const { return id_; }
  Context& context() const { return *context_; }

  // Also true of the legacy stream while a stream that it would wait for is being captured.
  bool capturing() const;
  // These refuse what would invalidate the caller's capture, and leave it valid.
  void require_can_enqueue() const;
  void require_can_wait(std::string_view action) const;

 private:
  // A member, so that the pop also happens if the constructor throws.
  struct Pushed {
    const Driver* api = nullptr;
    Pushed() = default;
    Pushed(const Pushed&) = delete;
    Pushed& operator=(const Pushed&) = delete;
    ~Pushed();
  };

  void enter_default_context(CUcontext current);
  void enter_stream_context(CUcontext current);
  // Sets id_, unless the context is null or has been destroyed or reset.
  bool identify(CUcontext context);
  void push(CUcontext context);
  // Sets context_, for the current context, which id_ names.
  Context& adopt_current();

  const Driver& api_;
  Gpu& gpu_;
  CUstream stream_;
  Pushed pushed_;
  ContextId id_ = 0;
  Context* context_ = nullptr;
};

// Lets this thread allocate, load and wait while it or another thread captures a graph.
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const Driver& api) : api_(api) {
    check(api_.exchange_capture_mode(&mode_), "relax the capture mode");
  }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { api_.exchange_capture_mode(&mode_); }

 private:
  const Driver& api_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace accy::jit_cuda
