// The Driver API, and what its results mean to accy's callers.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <string>
#include <string_view>
#include <type_traits>

namespace accy::jit_cuda {

// X(member, exported symbol, type). A symbol's suffix fixes its ABI, and cuda.h's macros would
// move it with the toolkit, so both are spelt out. Every CUDA 12 driver has all of these.
#define ACCY_DRIVER_FUNCTIONS(X)                                                            \
  X(init, "cuInit", PFN_cuInit_v2000)                                                       \
  X(error_name, "cuGetErrorName", PFN_cuGetErrorName_v6000)                                 \
  X(error_string, "cuGetErrorString", PFN_cuGetErrorString_v6000)                           \
  X(device_count, "cuDeviceGetCount", PFN_cuDeviceGetCount_v2000)                           \
  X(device, "cuDeviceGet", PFN_cuDeviceGet_v2000)                                           \
  X(device_name, "cuDeviceGetName", PFN_cuDeviceGetName_v2000)                              \
  X(device_attribute, "cuDeviceGetAttribute", PFN_cuDeviceGetAttribute_v2000)               \
  X(device_memory, "cuDeviceTotalMem_v2", PFN_cuDeviceTotalMem_v3020)                       \
  X(retain_primary_context, "cuDevicePrimaryCtxRetain", PFN_cuDevicePrimaryCtxRetain_v7000) \
  X(current_context, "cuCtxGetCurrent", PFN_cuCtxGetCurrent_v4000)                          \
  X(push_context, "cuCtxPushCurrent_v2", PFN_cuCtxPushCurrent_v4000)                        \
  X(pop_context, "cuCtxPopCurrent_v2", PFN_cuCtxPopCurrent_v4000)                           \
  X(current_device, "cuCtxGetDevice", PFN_cuCtxGetDevice_v2000)                             \
  X(context_id, "cuCtxGetId", PFN_cuCtxGetId_v12000)                                        \
  X(stream_context, "cuStreamGetCtx", PFN_cuStreamGetCtx_v9020)                             \
  X(stream_id, "cuStreamGetId", PFN_cuStreamGetId_v12000)                                   \
  X(capture_status, "cuStreamIsCapturing", PFN_cuStreamIsCapturing_v10000)                  \
  X(exchange_capture_mode, "cuThreadExchangeStreamCaptureMode",                             \
    PFN_cuThreadExchangeStreamCaptureMode_v10010)                                           \
  X(create_stream, "cuStreamCreate", PFN_cuStreamCreate_v2000)                              \
  X(synchronize_stream, "cuStreamSynchronize", PFN_cuStreamSynchronize_v2000)               \
  X(load_module, "cuModuleLoadData", PFN_cuModuleLoadData_v2000)                            \
  X(unload_module, "cuModuleUnload", PFN_cuModuleUnload_v2000)                              \
  X(module_function, "cuModuleGetFunction", PFN_cuModuleGetFunction_v2000)                  \
  X(function_attribute, "cuFuncGetAttribute", PFN_cuFuncGetAttribute_v2020)                 \
  X(set_function_attribute, "cuFuncSetAttribute", PFN_cuFuncSetAttribute_v9000)             \
  X(launch, "cuLaunchKernel", PFN_cuLaunchKernel_v4000)                                     \
  X(encode_tensor_map, "cuTensorMapEncodeTiled", PFN_cuTensorMapEncodeTiled_v12000)         \
  X(allocate, "cuMemAlloc_v2", PFN_cuMemAlloc_v3020)                                        \
  X(free, "cuMemFree_v2", PFN_cuMemFree_v3020)                                              \
  X(free_memory, "cuMemGetInfo_v2", PFN_cuMemGetInfo_v3020)                                 \
  X(register_host, "cuMemHostRegister_v2", PFN_cuMemHostRegister_v6050)                     \
  X(host_on_device, "cuMemHostGetDevicePointer_v2", PFN_cuMemHostGetDevicePointer_v3020)    \
  X(create_pool, "cuMemPoolCreate", PFN_cuMemPoolCreate_v11020)                             \
  X(set_pool_attribute, "cuMemPoolSetAttribute", PFN_cuMemPoolSetAttribute_v11020)          \
  X(allocate_async, "cuMemAllocFromPoolAsync", PFN_cuMemAllocFromPoolAsync_v11020)          \
  X(free_async, "cuMemFreeAsync", PFN_cuMemFreeAsync_v11020)                                \
  X(fill_async, "cuMemsetD8Async", PFN_cuMemsetD8Async_v3020)                               \
  X(upload_async, "cuMemcpyHtoDAsync_v2", PFN_cuMemcpyHtoDAsync_v3020)                      \
  X(download_async, "cuMemcpyDtoHAsync_v2", PFN_cuMemcpyDtoHAsync_v3020)                    \
  X(create_event, "cuEventCreate", PFN_cuEventCreate_v2000)                                 \
  X(destroy_event, "cuEventDestroy_v2", PFN_cuEventDestroy_v4000)                           \
  X(record_event, "cuEventRecord", PFN_cuEventRecord_v2000)                                 \
  X(query_event, "cuEventQuery", PFN_cuEventQuery_v2000)                                    \
  X(synchronize_event, "cuEventSynchronize", PFN_cuEventSynchronize_v2000)                  \
  X(elapsed_time, "cuEventElapsedTime", CUresult (*)(float*, CUevent, CUevent))

struct Driver {
#define ACCY_DECLARE(member, symbol, Type) std::type_identity_t<Type> member = nullptr;
  ACCY_DRIVER_FUNCTIONS(ACCY_DECLARE)
#undef ACCY_DECLARE
};

// libcuda.so.1, as far as is known without initialising it.
struct DriverLibrary {
  std::string path;
  int version = 0;   // the newest CUDA it supports: 12040 for 12.4
  std::string text;  // "12.4 (550.54.15)"
};
// Throws `unavailable`.
const DriverLibrary& driver_library();

// Initialises the driver at first use. Throws `unavailable` without one and in a forked child, and
// `device_lost` once a kernel has faulted.
const Driver& driver();

// Whether releasing a resource is safe and worth it: not after a fork or a fault, nor at exit.
bool can_release();

// Whether no CUDA call of this process can succeed after this result.
bool is_fatal(CUresult result);
// "CUDA_ERROR_OUT_OF_MEMORY (out of memory)".
std::string result_text(CUresult result);

// Throws the Error that a failure stands for. `action` completes "cannot ...".
[[noreturn]] void raise(CUresult result, std::string_view action);

inline void check(CUresult result, std::string_view action) {
  if (result != CUDA_SUCCESS) raise(result, action);
}

}  // namespace accy::jit_cuda
