#include "jit/cuda/context.hpp"

#include "support/text.hpp"

namespace accy::jit_cuda {
namespace {

bool is_legacy(CUstream stream) { return stream == nullptr || stream == CU_STREAM_LEGACY; }

}  // namespace

Gpu::Gpu(int index) : index_(index) { check(driver().device(&device_, index), "open the GPU"); }

int Gpu::attribute(CUdevice_attribute which) const {
  int value = 0;
  check(driver().device_attribute(&value, which, device_), "read the GPU's properties");
  return value;
}

std::size_t Gpu::memory_bytes() const {
  std::size_t bytes = 0;
  check(driver().device_memory(&bytes, device_), "read the GPU's memory size");
  return bytes;
}

StreamScope::StreamScope(Gpu& gpu, void* stream)
    : api_(driver()), gpu_(gpu), stream_(static_cast<CUstream>(stream)) {
  CUcontext current = nullptr;
  check(api_.current_context(&current), "read the thread's CUDA context");
  if (is_legacy(stream_) || stream_ == CU_STREAM_PER_THREAD) {
    enter_default_context(current);
  } else {
    enter_stream_context(current);
  }
}

StreamScope::Pushed::~Pushed() {
  CUcontext popped = nullptr;
  if (api != nullptr) api->pop_context(&popped);
}

void StreamScope::enter_default_context(CUcontext current) {
  if (identify(current) && adopt_current().device == gpu_.device()) return;
  CUcontext primary = gpu_.primary_;
  if (!identify(primary)) {
    const RelaxedCapture relaxed(api_);
    check(api_.retain_primary_context(&primary, gpu_.device()), "open the GPU's primary context");
    check(api_.context_id(primary, &id_), "use the GPU's primary context");
    gpu_.primary_ = primary;
  }
  push(primary);
  adopt_current();
}

void StreamScope::enter_stream_context(CUcontext current) {
  CUcontext owner = nullptr;
  check(api_.stream_context(stream_, &owner), "use the stream");
  check(api_.context_id(owner, &id_), "use the stream's context");
  if (owner != current) push(owner);
  if (const CUdevice device = adopt_current().device; device != gpu_.device()) {
    refuse("the stream belongs to cuda:{}, but the data is on cuda:{}", device, gpu_.index());
  }
}

bool StreamScope::identify(CUcontext context) {
  return context != nullptr && api_.context_id(context, &id_) == CUDA_SUCCESS;
}

void StreamScope::push(CUcontext context) {
  check(api_.push_context(context), "enter the stream's context");
  pushed_.api = &api_;
}

Context& StreamScope::adopt_current() {
  context_ = gpu_.contexts_.find(id_);
  if (context_ == nullptr) {
    CUdevice device = 0;
    check(api_.current_device(&device), "find the context's device");
    context_ = &gpu_.contexts_.add(id_, device);
  }
  return *context_;
}

bool StreamScope::capturing() const {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUresult result = api_.capture_status(stream_, &status);
  if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) return true;
  check(result, "ask whether the stream is being captured");
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void StreamScope::require_can_enqueue() const {
  if (is_legacy(stream_) && capturing()) {
    refuse(
        "the default stream cannot be used while another stream is being captured; pass that "
        "stream");
  }
}

void StreamScope::require_can_wait(std::string_view action) const {
  if (capturing()) refuse("cannot {} during graph capture, as that waits for the stream", action);
}

}  // namespace accy::jit_cuda
