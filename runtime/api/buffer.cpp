#include "accy/buffer.hpp"

#include "accy/ops/copy.hpp"
#include "accy/runtime.hpp"
#include "jit/backend.hpp"
#include "runtime/call/overlap.hpp"
#include "runtime/family.hpp"
#include "support/process.hpp"

namespace accy {
namespace {

// Only memory is asked of these back ends, so no setting matters.
std::shared_ptr<Backend> memory_backend(Device device) {
  constinit static NoDestructor<std::shared_ptr<Backend>> host;
  const auto open = [device] { return open_backend(device, 0); };
  return device == cpu() ? host.get(open) : open();
}

bool is_row_major(const Tensor& tensor) {
  Index stride = 1;
  for (int axis = tensor.rank() - 1; axis >= 0; stride *= tensor.shape()[axis--]) {
    if (tensor.shape()[axis] != 1 && tensor.strides()[axis] != stride) return false;
  }
  return true;
}

void check_copy(const Tensor& from, const Tensor& to) {
  if (from.dtype() != to.dtype() || from.shape() != to.shape()) {
    refuse("from is {} but to is {}; run Copy to cast or broadcast", Layout::of(from),
           Layout::of(to));
  }
  if (is_quantized(to.dtype()) && to.size() != 0 &&
      Layout::of(from).block_axis() != Layout::of(to).block_axis()) {
    refuse("the blocks of from and to lie along different axes: from is {}, to is {}",
           Layout::of(from), Layout::of(to));
  }
  if (!to.writable()) refuse("to is a view of const data");
  if (overlaps_itself(Layout::of(to))) refuse("to overlaps itself: it is {}", Layout::of(to));
  if (from.size() != 0 && (from.data() == nullptr || to.data() == nullptr)) {
    refuse("the pointer of {} is null", from.data() == nullptr ? "from" : "to");
  }
}

// The default runtime is made only if a kernel is needed, since making it reads settings and
// tables.
void run_copy(const Runtime* runtime, const Tensor& from, const Tensor& to, void* stream) {
  (runtime != nullptr ? *runtime : detail::default_runtime())
      .run(Copy{}, {from, to}, {.stream = stream});
}

// Bytes cross between devices in row-major order, and by way of the host.
void transfer(const Runtime* runtime, const Tensor& from, const Tensor& to, void* stream) {
  const bool host_to_gpu = from.device() == cpu();
  const auto rearrange = [&](const Tensor& source, const Tensor& destination) {
    if (source.device() == cpu()) return copy_on_host(source, destination);
    run_copy(runtime, source, destination, stream);
    // One of the two is about to be freed.
    memory_backend(source.device())->synchronize(stream);
  };
  const std::size_t bytes = bytes_of(from.dtype(), from.size());
  if (!is_row_major(from)) {
    const Buffer packed = empty(from.dtype(), from.shape(), from.device());
    rearrange(from, packed);
    transfer(runtime, packed, to, stream);
  } else if (!host_to_gpu && to.device() != cpu()) {
    // The stream is the source's, so the destination's default stream serves there.
    const Buffer on_host = empty(from.dtype(), from.shape());
    transfer(runtime, from, on_host, stream);
    transfer(runtime, on_host, to, nullptr);
    memory_backend(to.device())->synchronize(nullptr);
  } else if (!is_row_major(to)) {
    const Buffer packed = empty(to.dtype(), to.shape(), to.device());
    transfer(runtime, from, packed, stream);
    rearrange(packed, to);
  } else if (host_to_gpu) {
    memory_backend(to.device())->upload(to.data(), from.data(), bytes, stream);
  } else {
    memory_backend(from.device())->download(to.data(), from.data(), bytes, stream);
  }
}

Tensor bytes_in(const Tensor& quantized) {
  const Layout bytes = Layout::of(quantized).as_bytes();
  return {quantized.data(), quantized.writable(), bytes.dtype,
          bytes.shape,      &bytes.strides,       quantized.device()};
}

void copy_with(const Runtime* runtime, const Tensor& from, const Tensor& to, void* stream) {
  if (is_quantized(from.dtype())) {
    naming_errors("copy", [&] { check_copy(from, to); });
    if (from.size() != 0) copy_with(runtime, bytes_in(from), bytes_in(to), stream);
    return;
  }
  naming_errors("copy", [&] {
    check_copy(from, to);
    if (from.device() == to.device() || from.size() == 0) return;
    const Device gpu = from.device() == cpu() ? to.device() : from.device();
    if (memory_backend(gpu)->capturing(stream)) {
      refuse("a copy between devices waits, so its stream cannot be capturing a graph");
    }
    transfer(runtime, from, to, stream);
    memory_backend(from.device())->report_refusal(stream);
  });
  if (from.device() == to.device()) run_copy(runtime, from, to, stream);
}

}  // namespace

Buffer empty(DType dtype, const Dims& shape, Device device) {
  const Layout layout = Layout::row_major(dtype, shape);
  return naming_errors("empty", [&] {
    std::shared_ptr<void> memory = memory_backend(device)->allocate(layout.reach().bytes());
    Tensor tensor = layout.at(memory.get(), device);
    return Buffer(std::move(memory), std::move(tensor));
  });
}

void Runtime::copy(const Tensor& from, const Tensor& to, void* stream) const {
  copy_with(this, from, to, stream);
}

void copy(const Tensor& from, const Tensor& to, void* stream) {
  copy_with(nullptr, from, to, stream);
}

void synchronize(Device device, void* stream) {
  naming_errors("synchronize", [&] {
    const std::shared_ptr<Backend> backend = memory_backend(device);
    backend->synchronize(stream);
    backend->report_refusal(stream);
  });
}

}  // namespace accy
