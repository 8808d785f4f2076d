// Devices and contexts.
#include <array>
#include <cstdio>
#include <cstring>

#include "tests/gpusim/driver/driver.hpp"

#undef cuCtxCreate
#undef cuDeviceGetUuid

namespace gpusim {
namespace {

// Unlike a vector it has no destructor, so static destructors may still call the driver.
class ContextStack {
 public:
  bool empty() const { return depth_ == 0; }
  CUcontext back() const { return contexts_[depth_ - 1]; }
  void pop_back() { --depth_; }
  void push_back(CUcontext context) {
    require(depth_ < contexts_.size(), CUDA_ERROR_OUT_OF_MEMORY);
    contexts_[depth_++] = context;
  }

 private:
  std::array<CUcontext, 64> contexts_{};
  std::size_t depth_ = 0;
};
constinit thread_local ContextStack context_stack;

int device_attribute(CUdevice_attribute attribute, CUdevice ordinal) {
  const Profile& profile = *driver().options.profile;
#define GPUSIM_IS(name) case CU_DEVICE_ATTRIBUTE_##name
  switch (static_cast<int>(attribute)) {
    // clang-format off
    GPUSIM_IS(COMPUTE_CAPABILITY_MAJOR): return profile.arch / 10;
    GPUSIM_IS(COMPUTE_CAPABILITY_MINOR): return profile.arch % 10;
    GPUSIM_IS(MULTIPROCESSOR_COUNT): return multiprocessor_count();
    GPUSIM_IS(WARP_SIZE): return kLanes;
    GPUSIM_IS(MAX_THREADS_PER_BLOCK): GPUSIM_IS(MAX_BLOCK_DIM_X): GPUSIM_IS(MAX_BLOCK_DIM_Y):
      return 1024;
    GPUSIM_IS(MAX_BLOCK_DIM_Z): return 64;
    GPUSIM_IS(MAX_GRID_DIM_X): GPUSIM_IS(MAX_PITCH): return INT32_MAX;
    GPUSIM_IS(MAX_GRID_DIM_Y): GPUSIM_IS(MAX_GRID_DIM_Z): return 65535;
    GPUSIM_IS(MAX_REGISTERS_PER_BLOCK): GPUSIM_IS(MAX_REGISTERS_PER_MULTIPROCESSOR):
    GPUSIM_IS(TOTAL_CONSTANT_MEMORY): return 65536;
    GPUSIM_IS(MAX_SHARED_MEMORY_PER_BLOCK): return 48 * 1024;
    GPUSIM_IS(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN): return profile.shared_per_block;
    GPUSIM_IS(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR): return profile.shared_per_multiprocessor;
    GPUSIM_IS(RESERVED_SHARED_MEMORY_PER_BLOCK):
      return profile.shared_per_multiprocessor - profile.shared_per_block;
    GPUSIM_IS(MAX_THREADS_PER_MULTIPROCESSOR): return profile.threads_per_multiprocessor;
    GPUSIM_IS(MAX_BLOCKS_PER_MULTIPROCESSOR): return profile.blocks_per_multiprocessor;
    GPUSIM_IS(L2_CACHE_SIZE): return profile.l2_bytes;
    // These agree with the model time of a launch.
    GPUSIM_IS(CLOCK_RATE): GPUSIM_IS(MEMORY_CLOCK_RATE): return 1'000'000;
    GPUSIM_IS(GLOBAL_MEMORY_BUS_WIDTH): return 4096;
    GPUSIM_IS(SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO): return 2;
    GPUSIM_IS(PCI_BUS_ID): return 1 + ordinal;
    GPUSIM_IS(TENSOR_MAP_ACCESS_SUPPORTED): return profile.arch >= 90;
    GPUSIM_IS(UNIFIED_ADDRESSING): GPUSIM_IS(MEMORY_POOLS_SUPPORTED): GPUSIM_IS(MANAGED_MEMORY):
    GPUSIM_IS(CAN_MAP_HOST_MEMORY): GPUSIM_IS(CONCURRENT_KERNELS): GPUSIM_IS(ASYNC_ENGINE_COUNT):
      return 1;
    GPUSIM_IS(PCI_DEVICE_ID): GPUSIM_IS(PCI_DOMAIN_ID): GPUSIM_IS(INTEGRATED):
    GPUSIM_IS(COMPUTE_MODE): GPUSIM_IS(ECC_ENABLED): GPUSIM_IS(KERNEL_EXEC_TIMEOUT):
    GPUSIM_IS(COOPERATIVE_LAUNCH): GPUSIM_IS(CLUSTER_LAUNCH): GPUSIM_IS(PAGEABLE_MEMORY_ACCESS):
    GPUSIM_IS(CONCURRENT_MANAGED_ACCESS): return 0;
    // clang-format on
    case 139:  // the PCI product and subsystem, which older headers and drivers lack
    case 140: require(driver().options.driver_version >= 12080); return 0;
    default:
      throw Fault{CUDA_ERROR_INVALID_VALUE, format("unknown device attribute %d", attribute)};
  }
}

void activate(CUctx_st& context) {
  context.id = driver().next_id++;
  context.legacy_stream = {};
  context.legacy_stream.context = &context;
}

// Everything that lived in the context goes with it.
void deactivate(CUctx_st& context) {
  if (context.id == 0) return;
  try {
    synchronize(context);
  } catch (const Fault&) {  // NOLINT(bugprone-empty-catch): a failed context can still be reset
  }
  while (!context.allocations.empty()) release(context, context.allocations.begin()->first);
  const auto belongs = [&](const auto& entry) { return entry.first->context == &context; };
  std::erase_if(driver().streams.live, belongs);
  std::erase_if(driver().events.live, belongs);
  context.per_thread_streams.clear();
  context.id = 0;
}

CUctx_st& live_context(CUcontext context) {
  require(driver().contexts.live.contains(context), CUDA_ERROR_INVALID_CONTEXT);
  require(context->id != 0, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return *context;
}

CUcontext or_current(CUcontext context) {
  return context != nullptr || context_stack.empty() ? context : context_stack.back();
}

}  // namespace

Device& device_at(CUdevice ordinal) {
  require(static_cast<size_t>(ordinal) < driver().devices.size(), CUDA_ERROR_INVALID_DEVICE);
  return driver().devices[ordinal];
}

int multiprocessor_count() {
  const Options& options = driver().options;
  return options.multiprocessors > 0 ? static_cast<int>(options.multiprocessors)
                                     : options.profile->multiprocessors;
}

u64 device_memory_bytes() {
  const Options& options = driver().options;
  return options.memory_bytes > 0 ? options.memory_bytes : options.profile->memory_bytes;
}

CUctx_st& usable(CUcontext context) {
  const CUresult error = live_context(context).sticky_error;
  require(error == CUDA_SUCCESS, error);
  return *context;
}

CUctx_st& current_context() { return usable(or_current(nullptr)); }

}  // namespace gpusim

using namespace gpusim;

extern "C" {

CUresult cuDeviceGetCount(int* count) {
  return api([&] { give(count, driver().devices.size()); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return api([&] { give(device, device_at(ordinal).primary->device); });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return api([&] {
    device_at(device);
    require(name != nullptr && length > 0);
    std::snprintf(name, length, "gpusim sm_%d", driver().options.profile->arch);
  });
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  return api([&] {
    device_at(device);
    give(uuid, CUuuid{});
    std::snprintf(uuid->bytes, sizeof uuid->bytes, "gpusim %d", device & 0xff);
  });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) { return cuDeviceGetUuid_v2(uuid, device); }

CUresult cuDeviceTotalMem_v2(size_t* bytes, CUdevice device) {
  return api([&] {
    device_at(device);
    give(bytes, device_memory_bytes());
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return api([&] {
    device_at(device);
    give(value, device_attribute(attribute, device));
  });
}

CUresult cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
  return api([&] {
    device_at(device);
    device_at(peer);
    give(can, 0);
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return api([&] {
    CUctx_st& primary = *device_at(device).primary;
    give(context, &primary);
    ++primary.retains;
    if (primary.id == 0) activate(primary);
  });
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  return api([&] {
    CUctx_st& primary = *device_at(device).primary;
    require(primary.retains > 0, CUDA_ERROR_INVALID_CONTEXT);
    if (--primary.retains == 0) deactivate(primary);
  });
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
  return api([&] { deactivate(*device_at(device).primary); });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  return api([&] {
    give(active, device_at(device).primary->id != 0);
    give(flags, 0);
  });
}

CUresult cuCtxCreate_v2(CUcontext* context, unsigned, CUdevice device) {
  return api([&] {
    device_at(device);
    give(context, driver().contexts.create());
    (*context)->device = device;
    activate(**context);
    context_stack.push_back(*context);
  });
}

CUresult cuCtxCreate_v3(CUcontext* context, CUexecAffinityParam*, int affinities, unsigned flags,
                        CUdevice device) {
  return affinities == 0 ? cuCtxCreate_v2(context, flags, device) : CUDA_ERROR_NOT_SUPPORTED;
}

#if CUDA_VERSION >= 12050
CUresult cuCtxCreate_v4(CUcontext* context, CUctxCreateParams* params, unsigned flags,
                        CUdevice device) {
  return cuCtxCreate_v3(context, nullptr, params ? params->numExecAffinityParams : 0, flags,
                        device);
}
#endif

CUresult cuCtxDestroy_v2(CUcontext context) {
  return api([&] {
    require(device_at(live_context(context).device).primary != context, CUDA_ERROR_INVALID_CONTEXT);
    deactivate(*context);
    if (or_current(nullptr) == context) context_stack.pop_back();
  });
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
  return api([&] { context_stack.push_back(&live_context(context)); });
}

CUresult cuCtxPopCurrent_v2(CUcontext* context) {
  return api([&] {
    require(!context_stack.empty(), CUDA_ERROR_INVALID_CONTEXT);
    if (context != nullptr) *context = context_stack.back();
    context_stack.pop_back();
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return api([&] {
    require(context == nullptr || driver().contexts.live.contains(context),
            CUDA_ERROR_INVALID_CONTEXT);
    if (!context_stack.empty()) context_stack.pop_back();
    if (context != nullptr) context_stack.push_back(context);
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return api([&] { give(context, or_current(nullptr)); });
}

CUresult cuCtxGetDevice_v2(CUdevice* device, CUcontext context) {
  return api([&] { give(device, live_context(or_current(context)).device); });
}

CUresult cuCtxGetDevice(CUdevice* device) { return cuCtxGetDevice_v2(device, nullptr); }

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  return api([&] { give(id, live_context(or_current(context)).id); });
}

CUresult cuCtxSynchronize_v2(CUcontext handle) {
  return api([&] {
    CUctx_st& context = usable(or_current(handle));
    for (const auto& [stream, owner] : driver().streams.live) {
      if (stream->context == &context) forbid_during_capture(*stream);
    }
    synchronize(context);
  });
}

CUresult cuCtxSynchronize() { return cuCtxSynchronize_v2(nullptr); }

}  // extern "C"
