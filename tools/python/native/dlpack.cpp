#include "tools/python/native/dlpack.hpp"

#include <nanobind/ndarray.h>

#include <memory>
#include <vector>

#include "accy/buffer.hpp"
#include "accy/error.hpp"
#include "tools/python/native/errors.hpp"

namespace accy::python::dlpack {
namespace {

// The head of DLManagedTensorVersioned. In another major version only the first two fields are
// sure.
struct VersionedHead {
  static constexpr std::uint64_t kIsCopied = 1 << 1;

  std::uint32_t major;
  std::uint32_t minor;
  void* context;
  void (*deleter)(void*);
  std::uint64_t flags;
};

// Null for any other object. A capsule that is refused stays unused, so it frees its tensor itself.
VersionedHead* versioned_head(nb::handle capsule) {
  constexpr const char* kName = "dltensor_versioned";
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return nullptr;
  auto* head = static_cast<VersionedHead*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  if (head->major != 1) {
    raise(PyExc_BufferError, "accy reads version 1 of DLPack, but __dlpack__ returned %u.%u",
          head->major, head->minor);
  }
  return head;
}

template <class T>
nb::object keep(T resource) {
  auto owned = std::make_unique<T>(std::move(resource));
  nb::capsule owner(owned.get(), [](void* kept) noexcept { delete static_cast<T*>(kept); });
  [[maybe_unused]] const T* const owners_now = owned.release();
  return owner;
}

template <class Imported>
Array view_of(const Imported& array, bool writable) try {
  const nb::dlpack::dltensor described{.data = array.data_handle(),
                                       .device = {array.device_type(), array.device_id()},
                                       .ndim = static_cast<std::int32_t>(array.ndim()),
                                       .dtype = array.dtype(),
                                       .shape = const_cast<std::int64_t*>(array.shape_ptr()),
                                       .strides = const_cast<std::int64_t*>(array.stride_ptr()),
                                       .byte_offset = array.byte_offset()};
  const Tensor seen = view(described);
  return {{seen.data(), writable, seen.dtype(), seen.shape(), &seen.strides(), seen.device()},
          keep(array)};
} catch (const Error& error) {
  if (error.code() == ErrorCode::unsupported) raise(PyExc_TypeError, "%s", error.what());
  throw;
}

nb::dlpack::dtype described_type(DType dtype) {
  return {static_cast<std::uint8_t>(type_info(dtype).dlpack_code),
          static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

}  // namespace

bool is_copy(nb::handle capsule) {
  const VersionedHead* head = versioned_head(capsule);
  return head != nullptr && (head->flags & VersionedHead::kIsCopied) != 0;
}

void mark_as_copy(nb::handle capsule) {
  if (VersionedHead* head = versioned_head(capsule)) head->flags |= VersionedHead::kIsCopied;
}

Array consume(nb::handle capsule) {
  versioned_head(capsule);  // which checks the version
  if (PyCapsule_CheckExact(capsule.ptr())) {
    if (nb::ndarray<> array; nb::try_cast(capsule, array, false)) return view_of(array, true);
    if (nb::ndarray<nb::ro> array; nb::try_cast(capsule, array, false))
      return view_of(array, false);
  }
  raise(PyExc_BufferError, "accy: __dlpack__ returned %R, which is no unused DLPack capsule",
        capsule.ptr());
}

Array allocate(DType dtype, const Dims& shape, Device device) {
  Buffer buffer = empty(dtype, shape, device);
  Tensor tensor = buffer;
  return {std::move(tensor), keep(std::move(buffer))};
}

nb::object produce(const Array& array) {
  const Tensor& tensor = array.tensor;
  const std::vector<std::size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const int device_type =
      tensor.device() == cpu() ? nb::device::cpu::value : nb::device::cuda::value;
  return nb::ndarray<nb::array_api>(tensor.data(), shape.size(), shape.data(), array.owner,
                                    tensor.strides().data(), described_type(tensor.dtype()),
                                    device_type, tensor.device().index())
      .cast(nb::rv_policy::reference);
}

}  // namespace accy::python::dlpack
