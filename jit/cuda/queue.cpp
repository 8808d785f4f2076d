#include "jit/cuda/queue.hpp"

#include <cstring>

#include "jit/cuda/module.hpp"
#include "jit/cuda/refusals.hpp"
#include "support/text.hpp"

namespace accy::jit_cuda {
namespace {

// A pool of accy's own, because a pool gives its memory back at every wait unless told otherwise,
// and the default pool's settings are the application's.
CUmemoryPool make_pool(const StreamScope& scope) {
  if (scope.gpu().attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) == 0) return nullptr;
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = scope.gpu().index();
  CUmemoryPool pool = nullptr;
  check(scope.api().create_pool(&pool, &properties), "create a memory pool");
  cuuint64_t kept_bytes = scope.gpu().memory_bytes() / 4;
  check(scope.api().set_pool_attribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept_bytes),
        "set the memory pool's threshold");
  return pool;
}

}  // namespace

// A failure here is the stream's or the device's, and the next call reports it.
StreamQueue::~StreamQueue() {
  if (scratch_ == 0) return;
  if (scope_.context().pool != nullptr) {
    scope_.api().free_async(scratch_, scope_.stream());
  } else {
    scope_.api().synchronize_stream(scope_.stream());
    scope_.api().free(scratch_);
  }
}

void StreamQueue::launch(const Kernel& kernel, const Geometry& geometry,
                         std::span<const std::uint64_t> arguments) {
  if (geometry.blocks == 0) return;
  const auto& module = static_cast<const Module&>(kernel);
  const Module::Entry& entry = module.entry(scope_);
  // The driver reads one byte even of an empty struct.
  const std::uint64_t nothing = 0;
  void* args = const_cast<std::uint64_t*>(arguments.empty() ? &nothing : arguments.data());
  const CUresult result =
      geometry.blocks > kMaxBlocks
          ? CUDA_ERROR_INVALID_VALUE
          : scope_.api().launch(entry.function, geometry.blocks, 1, 1, geometry.threads, 1, 1,
                                geometry.shared_bytes, scope_.stream(), &args, nullptr);
  if (result != CUDA_SUCCESS) {
    raise(result,
          formatted("launch {} with {} blocks of {} threads and {} bytes of shared memory",
                    module.name(), geometry.blocks, geometry.threads, geometry.shared_bytes));
  }
  if (entry.transient && awaited_ == Awaited::no) entry.transient->track_launch(scope_);
}

void StreamQueue::fill(void* data, std::uint8_t byte, std::size_t bytes) {
  if (bytes == 0) return;
  check(scope_.api().fill_async(reinterpret_cast<CUdeviceptr>(data), byte, bytes, scope_.stream()),
        "fill GPU memory");
}

void StreamQueue::encode(const TensorMap& map, void* data, std::uint64_t* words) {
  // Elements are moved as bits, so only their size matters.
  const CUtensorMapDataType type = map.element_bytes == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                                   : map.element_bytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                   : map.element_bytes == 4 ? CU_TENSOR_MAP_DATA_TYPE_UINT32
                                                            : CU_TENSOR_MAP_DATA_TYPE_UINT64;
  const CUtensorMapSwizzle swizzle = map.swizzle_bytes == 0    ? CU_TENSOR_MAP_SWIZZLE_NONE
                                     : map.swizzle_bytes == 32 ? CU_TENSOR_MAP_SWIZZLE_32B
                                     : map.swizzle_bytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
                                                               : CU_TENSOR_MAP_SWIZZLE_128B;
  std::array<cuuint64_t, TensorMap::kMaxRank> extents{};
  std::array<cuuint64_t, TensorMap::kMaxRank> strides{};
  std::array<cuuint32_t, TensorMap::kMaxRank> box{};
  std::array<cuuint32_t, TensorMap::kMaxRank> steps{};
  for (int axis = 0; axis < map.rank; ++axis) {
    extents[axis] = map.extents[axis];
    strides[axis] = map.byte_strides[axis];
    box[axis] = map.box[axis];
    steps[axis] = 1;
  }
  CUtensorMap encoded;
  static_assert(sizeof encoded == TensorMap::kWords * sizeof *words);
  // The driver takes no stride for the first axis.
  check(scope_.api().encode_tensor_map(&encoded, type, map.rank, data, extents.data(), &strides[1],
                                       box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
                                       swizzle, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                                       CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
        "describe a tensor for TMA");
  std::memcpy(words, &encoded, sizeof encoded);
}

void StreamQueue::describe_host(const std::string_view& op, std::uint64_t* words) {
  jit_cuda::describe_host(scope_, op, words);
}

void StreamQueue::call(const HostFunction& function, std::span<const std::uint64_t> words) {
  const RelaxedCapture relaxed(scope_.api());
  function({scope_.stream(), scope_.context_id()}, words);
}

void* StreamQueue::scratch(std::size_t bytes) {
  if (bytes == 0) return nullptr;
  const Driver& api = scope_.api();
  relaxed_.emplace(api);
  Context& context = scope_.context();
  std::call_once(context.pool_made, [&] { context.pool = make_pool(scope_); });
  if (context.pool == nullptr && scope_.capturing()) {
    fail(ErrorCode::unsupported,
         "this GPU has no memory pools, so a captured call needs a workspace of {} bytes", bytes);
  }

  CUdeviceptr memory = 0;
  const CUresult result = context.pool != nullptr
                              ? api.allocate_async(&memory, bytes, context.pool, scope_.stream())
                              : api.allocate(&memory, bytes);
  if (result != CUDA_SUCCESS) {
    raise(result,
          formatted("allocate {} bytes of scratch on cuda:{}", bytes, scope_.gpu().index()));
  }
  scratch_ = memory;
  return reinterpret_cast<void*>(memory);
}

}  // namespace accy::jit_cuda
