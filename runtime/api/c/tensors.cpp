// Types, tensors and device memory.
#include "runtime/api/c/tensors.hpp"

#include "accy/buffer.hpp"
#include "runtime/api/c/structs.hpp"
#include "runtime/family.hpp"

struct accy_buffer {
  accy::Buffer memory;
};

namespace accy::c {

static_assert(ACCY_MAX_RANK == kMaxRank);

DType to_dtype(accy_dtype code) {
  if (code < 0 || !detail::is_type_code(code)) refuse("{} is no element type", code);
  return static_cast<DType>(code);
}

Device to_device(accy_device code) {
  if (code == ACCY_CPU) return cpu();
  if (code >= ACCY_CUDA(0) && code <= ACCY_CUDA(0xffff)) return cuda(code - ACCY_CUDA(0));
  refuse("{} is no device; use ACCY_CPU or ACCY_CUDA(index)", code);
}

Tensor to_tensor(const accy_tensor* given, std::string_view name) {
  const accy_tensor tensor = read_struct(given, name);
  if (tensor.rank < 0 || tensor.rank > ACCY_MAX_RANK) {
    refuse("the rank of {} is {}, but must be from 0 to {}", name, tensor.rank, ACCY_MAX_RANK);
  }
  if (tensor.rank > 0 && tensor.shape == nullptr) refuse("the shape of {} is null", name);
  const bool strided = tensor.strides != nullptr;
  const Dims strides = std::span(tensor.strides, strided ? tensor.rank : 0);
  return {tensor.data,
          tensor.read_only == 0,
          to_dtype(tensor.dtype),
          std::span(tensor.shape, tensor.rank),
          strided ? &strides : nullptr,
          to_device(tensor.device)};
}

TensorList::TensorList(const accy_tensor* given, std::size_t count, std::string_view name) {
  if (count == 0 || count > kCapacity) {
    refuse("a call takes from 1 to {} tensors, not {}", kCapacity, count);
  }
  const std::size_t size = struct_size_of(required(given, name), "the first tensor");
  for (std::size_t& made = storage_.count; made < count; ++made) {
    try {
      const accy_tensor* tensor = element_of(given, made);
      if (tensor->struct_size != size) {
        refuse("its struct_size is {}, but the first one's is {}", tensor->struct_size, size);
      }
      new (storage_.items + made) Tensor(to_tensor(tensor, "the tensor"));
    } catch (const Error& error) {
      fail(error.code(), "{}[{}]: {}", name, made, error.what());
    }
  }
}

}  // namespace accy::c

using namespace accy;
using namespace accy::c;

int32_t accy_dtype_count(void) { return detail::kTypeTable.size(); }

accy_status accy_describe_dtype(accy_dtype dtype, accy_dtype_info* info) {
  return guarded(__func__, [&] {
    const detail::TypeInfo& type = detail::type_info(to_dtype(dtype));
    write_struct(info, "info",
                 {.struct_size = 0,
                  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it is a literal
                  .name = type.name.data(),
                  .block_elements = type.block_elements,
                  .block_bytes = type.block_bytes});
  });
}

accy_status accy_buffer_create(accy_device device, size_t bytes, accy_buffer** buffer) {
  return guarded(__func__, [&] {
    create(buffer, "buffer", [&] {
      if (bytes > kMaxBytes) fail(ErrorCode::out_of_memory, "no device has {} bytes", bytes);
      return accy_buffer{empty(DType::u8, {bytes}, to_device(device))};
    });
  });
}

void accy_buffer_destroy(accy_buffer* buffer) { delete buffer; }

void* accy_buffer_data(const accy_buffer* buffer) {
  return buffer != nullptr ? buffer->memory.data() : nullptr;
}

accy_status accy_synchronize(accy_device device, void* stream) {
  return guarded(__func__, [&] { synchronize(to_device(device), stream); });
}
