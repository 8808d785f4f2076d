// Initialisation, error names, look-up of entry points, and gpusim's own few functions.
#include <dlfcn.h>
#include <pthread.h>

#include <cstdio>
#include <mutex>

#include "tests/gpusim/driver/driver.hpp"

#undef cuGetProcAddress

namespace gpusim {
namespace {

std::mutex driver_lock;
bool forked_after_init = false;
thread_local bool inside_driver = false;

struct ErrorText {
  CUresult code;
  const char* name;
  const char* text;
};
#define GPUSIM_ERROR(name, text) {CUDA_ERROR_##name, "CUDA_ERROR_" #name, text}
constexpr ErrorText kErrors[] = {
    {CUDA_SUCCESS, "CUDA_SUCCESS", "no error"},
    GPUSIM_ERROR(INVALID_VALUE, "invalid argument"),
    GPUSIM_ERROR(OUT_OF_MEMORY, "out of memory"),
    GPUSIM_ERROR(NOT_INITIALIZED, "the driver is not initialized"),
    GPUSIM_ERROR(DEINITIALIZED, "the driver is shutting down"),
    GPUSIM_ERROR(NO_DEVICE, "no device"),
    GPUSIM_ERROR(INVALID_DEVICE, "invalid device ordinal"),
    GPUSIM_ERROR(INVALID_IMAGE, "invalid kernel image"),
    GPUSIM_ERROR(INVALID_CONTEXT, "invalid context"),
    GPUSIM_ERROR(NO_BINARY_FOR_GPU, "no kernel image for this device"),
    GPUSIM_ERROR(INVALID_PTX, "the PTX did not compile"),
    GPUSIM_ERROR(UNSUPPORTED_PTX_VERSION, "the PTX is newer than the driver"),
    GPUSIM_ERROR(INVALID_HANDLE, "invalid handle"),
    GPUSIM_ERROR(ILLEGAL_STATE, "not possible in the present state"),
    GPUSIM_ERROR(NOT_FOUND, "symbol not found"),
    GPUSIM_ERROR(NOT_READY, "not ready"),
    GPUSIM_ERROR(ILLEGAL_ADDRESS, "illegal memory access"),
    GPUSIM_ERROR(LAUNCH_OUT_OF_RESOURCES, "too many resources for the launch"),
    GPUSIM_ERROR(LAUNCH_TIMEOUT, "the launch timed out"),
    GPUSIM_ERROR(CONTEXT_IS_DESTROYED, "the context is destroyed"),
    GPUSIM_ERROR(ASSERT, "a kernel's assertion failed"),
    GPUSIM_ERROR(HOST_MEMORY_ALREADY_REGISTERED, "the host memory is pinned already"),
    GPUSIM_ERROR(ILLEGAL_INSTRUCTION, "illegal instruction"),
    GPUSIM_ERROR(MISALIGNED_ADDRESS, "misaligned address"),
    GPUSIM_ERROR(LAUNCH_FAILED, "the launch failed"),
    GPUSIM_ERROR(NOT_PERMITTED, "not permitted"),
    GPUSIM_ERROR(NOT_SUPPORTED, "not supported"),
    GPUSIM_ERROR(STREAM_CAPTURE_UNSUPPORTED, "not permitted while a stream is capturing"),
    GPUSIM_ERROR(STREAM_CAPTURE_INVALIDATED, "an earlier error invalidated the capture"),
    GPUSIM_ERROR(STREAM_CAPTURE_MERGE, "two captures would merge"),
    GPUSIM_ERROR(STREAM_CAPTURE_UNMATCHED, "the capture did not begin in this stream"),
    GPUSIM_ERROR(STREAM_CAPTURE_UNJOINED, "the capture has work that was not joined"),
    GPUSIM_ERROR(STREAM_CAPTURE_ISOLATION, "a dependency would cross the capture's boundary"),
    GPUSIM_ERROR(STREAM_CAPTURE_IMPLICIT, "the legacy stream would wait for a capturing stream"),
    GPUSIM_ERROR(CAPTURED_EVENT, "the event was last recorded in a capture"),
    GPUSIM_ERROR(STREAM_CAPTURE_WRONG_THREAD, "the capture began in another thread"),
    GPUSIM_ERROR(UNKNOWN, "unknown error"),
};

CUresult describe(CUresult code, const char** out, const char* ErrorText::* field) {
  if (out == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *out = nullptr;
  for (const ErrorText& error : kErrors) {
    if (error.code == code) *out = error.*field;
  }
  return *out != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

// From `version` on, the names mean the symbols with `suffix`. Later rows win.
struct Revision {
  int version;
  const char* suffix;
  std::string_view names;
};
constexpr Revision kRevisions[] = {
    {3020, "_v2",
     " cuDeviceTotalMem cuCtxCreate cuModuleGetGlobal cuMemGetInfo cuMemAlloc cuMemFree "
     "cuMemGetAddressRange cuMemAllocHost cuMemHostGetDevicePointer cuMemcpyHtoD cuMemcpyDtoH "
     "cuMemcpyDtoD cuMemcpyHtoDAsync cuMemcpyDtoHAsync cuMemcpyDtoDAsync cuMemsetD8 cuMemsetD16 "
     "cuMemsetD32 "},
    {4000, "_v2", " cuCtxDestroy cuCtxPopCurrent cuCtxPushCurrent cuStreamDestroy cuEventDestroy "},
    {6050, "_v2", " cuMemHostRegister "},
    {10010, "_v2", " cuStreamBeginCapture "},
    {11000, "_v2", " cuDevicePrimaryCtxRelease cuDevicePrimaryCtxReset "},
    {11030, "_v2", " cuStreamGetCaptureInfo "},
    {11040, "_v2", " cuDeviceGetUuid "},
    {11040, "_v3", " cuCtxCreate "},
    {12000, "_v2", " cuGetProcAddress "},
    {12030, "_v3", " cuStreamGetCaptureInfo "},
    {12050, "_v2", " cuStreamGetCtx "},
    {12050, "_v4", " cuCtxCreate "},
    {12080, "_v2", " cuEventElapsedTime "},
    {13000, "_v2", " cuCtxSynchronize cuCtxGetDevice "},
};

void* find_entry_point(const std::string& name, int version) {
  if (!name.starts_with("cu") || name.find('_') != std::string::npos) return nullptr;
  const char* suffix = "";
  for (const Revision& revision : kRevisions) {
    const bool listed = revision.names.find(' ' + name + ' ') != std::string_view::npos;
    if (listed && version >= revision.version) suffix = revision.suffix;
  }
  static void* const self = [] {
    Dl_info info;
    dladdr(&driver_lock, &info);
    return dlopen(info.dli_fname, RTLD_NOW | RTLD_NOLOAD);
  }();
  return dlsym(self, (name + suffix).c_str());
}

}  // namespace

// Never destroyed, because callers make driver calls while the process exits.
Driver& driver() {
  static Driver* const instance = [] {
    Options options;
    options.read_environment();
    auto* created = new Driver;
    created->options = options;
    return created;
  }();
  return *instance;
}

void report(const std::string& message) {
  std::fprintf(stderr, "gpusim: %s\n", message.c_str());
  try {
    driver().last_message = message;
  } catch (const Fault&) {  // NOLINT(bugprone-empty-catch): the message is about the settings
  }
}

CUresult api(const std::function<void()>& body, bool needs_init) {
  if (forked_after_init) return CUDA_ERROR_NOT_INITIALIZED;
  if (inside_driver) return CUDA_ERROR_NOT_PERMITTED;
  const std::lock_guard lock(driver_lock);
  CUresult result = CUDA_SUCCESS;
  inside_driver = true;
  try {
    require(driver().initialized || !needs_init, CUDA_ERROR_NOT_INITIALIZED);
    body();
  } catch (const Fault& fault) {
    if (!fault.message.empty()) report(fault.message);
    result = fault.code;
  } catch (const std::bad_alloc&) {
    result = CUDA_ERROR_OUT_OF_MEMORY;
  }
  inside_driver = false;
  return result;
}

}  // namespace gpusim

using namespace gpusim;

extern "C" {

CUresult cuInit(unsigned flags) {
  return api(
      [&] {
        Driver& state = driver();
        require(flags == 0);
        require(state.options.devices > 0, CUDA_ERROR_NO_DEVICE);
        if (std::exchange(state.initialized, true)) return;
        pthread_atfork(nullptr, nullptr, [] { forked_after_init = true; });
        for (u64 ordinal = 0; ordinal < state.options.devices; ++ordinal) {
          const Device device{state.contexts.create(), state.pools.create()};
          device.primary->device = device.default_pool->device = static_cast<int>(ordinal);
          state.devices.push_back(device);
        }
      },
      false);
}

CUresult cuDriverGetVersion(int* version) {
  return api([&] { give(version, driver().options.driver_version); }, false);
}

CUresult cuGetErrorName(CUresult code, const char** out) {
  return describe(code, out, &ErrorText::name);
}

CUresult cuGetErrorString(CUresult code, const char** out) {
  return describe(code, out, &ErrorText::text);
}

CUresult cuGetExportTable(const void**, const CUuuid*) { return CUDA_ERROR_NOT_SUPPORTED; }

CUresult cuGetProcAddress_v2(const char* name, void** function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult* status) {
  return api(
      [&] {
        require(name != nullptr && static_cast<u64>(version) <= driver().options.driver_version);
        require(flags != CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, CUDA_ERROR_NOT_SUPPORTED);
        give(function, find_entry_point(name, version));
        if (status == nullptr) return;
        *status = *function != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS
                                       : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
      },
      false);
}

CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t flags) {
  const CUresult result = cuGetProcAddress_v2(name, function, version, flags, nullptr);
  return result == CUDA_SUCCESS && *function == nullptr ? CUDA_ERROR_NOT_FOUND : result;
}

bool gpusimSet(const char* name, const char* value) {
  return api([&] { require(driver().options.set(name, value)); }, false) == CUDA_SUCCESS;
}

void gpusimLastCounters(GpusimCounters* counters) {
  api([&] { give(counters, driver().last_counters); });
}

const char* gpusimLastMessage() { return driver().last_message.c_str(); }

void gpusimRecover() {
  api([] {
    driver().last_message.clear();
    for (const auto& [context, owner] : driver().contexts.live) {
      context->sticky_error = CUDA_SUCCESS;
      for (const auto& work : std::exchange(context->queued, {})) {
        *work = {};
        work->done = true;
      }
    }
  });
}

}  // extern "C"
