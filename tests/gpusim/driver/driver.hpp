// The driver's objects. One lock guards them all, and queued work runs on the thread that waits for
// it, as late as the rules allow: a missing synchronisation then shows as a wrong result.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <thread>

#include "tests/gpusim/driver/options.hpp"

namespace gpusim {

// Work on a stream. The action returns its model time in nanoseconds.
using Action = std::function<double()>;

struct Work {
  Action action;
  std::vector<std::shared_ptr<Work>> after;
  CUctx_st* context = nullptr;
  bool done = false;
  bool queried = false;
  double finish_time = 0;
};

struct Capture {
  u64 id;
  CUstreamCaptureMode mode;
  std::thread::id thread;
  CUstream origin;
  std::vector<Action> actions;         // in an order that respects every dependency
  std::map<CUstream, size_t> lengths;  // how many of them each stream added
  bool invalidated = false;
  bool has_memory_nodes = false;
};

// A point in a capture: how many actions of each stream come before it.
struct CapturePoint {
  std::shared_ptr<Capture> capture;
  std::map<CUstream, size_t> reached;
};

}  // namespace gpusim

struct CUstream_st {
  CUcontext context = nullptr;
  unsigned flags = 0;
  gpusim::u64 id = 0;
  std::shared_ptr<gpusim::Work> last;
  gpusim::CapturePoint point;
};

struct CUevent_st {
  CUcontext context = nullptr;
  unsigned flags = 0;
  std::shared_ptr<gpusim::Work> work;
  gpusim::CapturePoint point;
};

struct CUctx_st {
  int device = 0;
  gpusim::u64 id = 0;  // 0 while it is not active
  int retains = 0;
  CUresult sticky_error = CUDA_SUCCESS;
  CUstream_st legacy_stream;
  std::map<std::thread::id, CUstream> per_thread_streams;
  std::vector<std::shared_ptr<gpusim::Work>> queued;
  std::map<CUdeviceptr, std::shared_ptr<gpusim::Allocation>> allocations;
};

struct CUfunc_st {
  std::shared_ptr<const gpusim::Kernel> kernel;
  CUmodule module = nullptr;
  int max_dynamic_shared = 0;
  int target = 0;
};

struct CUmod_st {
  CUcontext context = nullptr;
  gpusim::u64 context_id = 0;
  std::map<std::string, CUfunction> functions;
  gpusim::Addresses globals;
};

struct CUmemPoolHandle_st {
  int device = 0;
  gpusim::u64 release_threshold = 0;
  gpusim::u64 used = 0;
  gpusim::u64 used_high = 0;
  gpusim::u64 reserved = 0;
};

struct CUgraph_st {
  std::vector<gpusim::Action> actions;
  // Such a graph owns its addresses, so it has no clone and one executable at a time.
  bool has_memory_nodes = false;
  std::weak_ptr<CUgraphExec_st> executable;
};

struct CUgraphExec_st {
  std::shared_ptr<const std::vector<gpusim::Action>> actions;
};

namespace gpusim {

// Ends the current call with `code`, as the real driver would: without a message.
inline void require(bool condition, CUresult code = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) throw Fault{code, ""};
}

template <class T, class Value>
void give(T* out, const Value& value) {
  require(out != nullptr);
  *out = static_cast<T>(value);
}

// The live objects of one kind, so that a stale handle is an error and not a crash.
template <class T>
struct Handles {
  T* create() {
    auto object = std::make_shared<T>();
    return (live[object.get()] = object).get();
  }
  T& operator[](T* handle) const {
    require(live.contains(handle), CUDA_ERROR_INVALID_HANDLE);
    return *handle;
  }
  void destroy(T* handle) { require(live.erase(handle) == 1, CUDA_ERROR_INVALID_HANDLE); }

  std::map<T*, std::shared_ptr<T>> live;
};

struct Device {
  CUcontext primary = nullptr;
  CUmemoryPool default_pool = nullptr;
  u64 used_bytes = 0;
};

struct Driver {
  Options options;
  bool initialized = false;
  u64 next_id = 1;
  Memory memory;
  std::vector<Device> devices;
  Handles<CUctx_st> contexts;
  Handles<CUstream_st> streams;
  Handles<CUevent_st> events;
  Handles<CUmod_st> modules;
  Handles<CUfunc_st> functions;
  Handles<CUmemPoolHandle_st> pools;
  Handles<CUgraph_st> graphs;
  Handles<CUgraphExec_st> graph_execs;
  std::map<CUdeviceptr, std::shared_ptr<CUmemPoolHandle_st>> pooled;  // not yet freed
  GpusimCounters last_counters{};
  std::string last_message;
  std::set<std::string> recorded_forms;
};

Driver& driver();
void report(const std::string& message);
// Tries the kernel's mutants, as mutants.cpp describes, and leaves the real kernel's result.
LaunchResult run_with_mutants(const Launch& launch);

// Runs the body of an entry point under the lock, and turns a Fault into its code.
CUresult api(const std::function<void()>& body, bool needs_init = true);

Device& device_at(CUdevice ordinal);
int multiprocessor_count();
u64 device_memory_bytes();

// These fail with the context's sticky error, if it has one.
CUctx_st& usable(CUcontext context);
CUctx_st& current_context();
CUstream_st& stream_of(CUstream handle);

std::shared_ptr<Allocation> allocate(CUctx_st& context, u64 bytes, Allocation::Kind kind);
void release(CUctx_st& context, CUdeviceptr address);
void trim_pools();

void enqueue(CUstream_st& stream, Action action);
void synchronize(CUstream_st& stream);
void synchronize(CUctx_st& context);

// Each of these invalidates the capture that it offends, and fails the call.
void forbid_during_capture(CUstream_st& stream);
void forbid_legacy_use(CUctx_st& context);
void forbid_unsafe_call();
void invalidate(Capture& capture, CUresult code, const char* why);
void wait_in_capture(CUstream_st& stream, const CapturePoint& point);

}  // namespace gpusim
