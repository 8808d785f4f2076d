// Allocation, pools and questions about pointers.
#include "tests/gpusim/driver/driver.hpp"

namespace gpusim {
namespace {

using Kind = Allocation::Kind;

std::shared_ptr<Allocation> reserve(int device, u64 bytes, Kind kind) {
  u64& countdown = driver().options.failing_allocation;
  if (countdown > 0) require(--countdown > 0, CUDA_ERROR_OUT_OF_MEMORY);
  u64& used = device_at(device).used_bytes;
  require(bytes <= Memory::kMaxAllocation, CUDA_ERROR_OUT_OF_MEMORY);
  require(kind != Kind::device || used + bytes <= device_memory_bytes(), CUDA_ERROR_OUT_OF_MEMORY);
  auto allocation = driver().memory.reserve(bytes, kind, device);
  if (kind == Kind::device) used += bytes;
  return allocation;
}

void discard(const Allocation& allocation) {
  if (allocation.kind == Kind::device) device_at(allocation.device).used_bytes -= allocation.size;
  driver().memory.release(allocation);
}

// Returns the allocation that a pool handed out at `address`, or null.
std::shared_ptr<Allocation> return_to_pool(CUdeviceptr address) {
  const auto entry = driver().pooled.extract(address);
  if (entry.empty()) return nullptr;
  auto allocation = driver().memory.starting_at(address);
  entry.mapped()->used -= allocation->size;
  return allocation;
}

void allocate_async(CUdeviceptr* address, u64 bytes, CUmemoryPool pool, CUstream_st& stream) {
  give(address, 0);
  if (bytes == 0) return;
  const auto allocation = reserve(driver().pools[pool].device, bytes, Kind::device);
  enqueue(stream, [allocation] {
    if (allocation->usable != 0) {
      throw Fault{CUDA_ERROR_LAUNCH_FAILED, "a graph ran again before its allocation was freed"};
    }
    allocation->commit();
    return 0.0;
  });
  if (stream.point.capture) stream.point.capture->has_memory_nodes = true;
  driver().pooled[*address = allocation->base] = driver().pools.live[pool];
  pool->used += bytes;
  pool->used_high = std::max(pool->used_high, pool->used);
  pool->reserved = std::max(pool->reserved, pool->used);
}

CUresult allocate_now(CUdeviceptr* address, u64 bytes, Kind kind) {
  return api([&] {
    CUctx_st& context = current_context();
    require(bytes > 0 && address != nullptr);
    forbid_unsafe_call();
    *address = allocate(context, bytes, kind)->base;
  });
}

const Allocation* allocation_holding(CUdeviceptr address) {
  const Allocation* allocation = driver().memory.near(address);
  return allocation && address - allocation->base < allocation->size ? allocation : nullptr;
}

CUcontext owner_of(const Allocation& allocation) {
  for (const auto& [context, owner] : driver().contexts.live) {
    if (context->allocations.contains(allocation.base)) return context;
  }
  return nullptr;
}

// An unknown pointer has empty attributes.
void pointer_attribute(void* out, CUpointer_attribute attribute, CUdeviceptr address) {
  const Allocation* found = allocation_holding(address);
  const Kind kind = found ? found->kind : Kind::device;
  const auto put = [&]<class T>(T value) { give(static_cast<T*>(out), found ? value : T{}); };
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return put(found ? owner_of(*found) : nullptr);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return put(unsigned{kind == Kind::pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE});
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return put(address);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER: return put(kind == Kind::device ? 0 : address);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return put(unsigned{kind == Kind::managed});
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return put(found ? found->base : 0);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return put(found ? found->size : 0);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return give(static_cast<int*>(out), found ? found->device : CU_DEVICE_INVALID);
    default:
      throw Fault{CUDA_ERROR_INVALID_VALUE, format("unknown pointer attribute %d", attribute)};
  }
}

}  // namespace

std::shared_ptr<Allocation> allocate(CUctx_st& context, u64 bytes, Kind kind) {
  const auto allocation = reserve(context.device, bytes, kind);
  if (kind == Kind::device) allocation->commit();
  return context.allocations[allocation->base] = allocation;
}

void release(CUctx_st& context, CUdeviceptr address) {
  const auto entry = context.allocations.extract(address);
  if (!entry.empty()) discard(*entry.mapped());
}

void trim_pools() {
  for (const auto& [pool, owner] : driver().pools.live) {
    pool->reserved = std::max(pool->used, std::min(pool->reserved, pool->release_threshold));
  }
}

}  // namespace gpusim

using namespace gpusim;

extern "C" {

CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t bytes) {
  return allocate_now(address, bytes, Kind::device);
}

CUresult cuMemAllocManaged(CUdeviceptr* address, size_t bytes, unsigned) {
  return allocate_now(address, bytes, Kind::managed);
}

CUresult cuMemAllocHost_v2(void** pointer, size_t bytes) {
  CUdeviceptr address = 0;
  const CUresult result = allocate_now(pointer ? &address : nullptr, bytes, Kind::pinned);
  if (result == CUDA_SUCCESS) *pointer = reinterpret_cast<void*>(address);
  return result;
}

CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned) {
  return cuMemAllocHost_v2(pointer, bytes);
}

// It lasts until the context goes.
CUresult cuMemHostRegister_v2(void* pointer, size_t bytes, unsigned flags) {
  return api([&] {
    CUctx_st& context = current_context();
    require(pointer != nullptr && bytes > 0);
    require((flags & ~(CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP)) == 0,
            CUDA_ERROR_NOT_SUPPORTED);
    forbid_unsafe_call();
    const auto allocation = driver().memory.adopt(pointer, bytes, context.device);
    require(allocation != nullptr, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    context.allocations[allocation->base] = allocation;
  });
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr* address, void* pointer, unsigned) {
  return cuPointerGetAttribute(address, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                               reinterpret_cast<CUdeviceptr>(pointer));
}

CUresult cuMemFree_v2(CUdeviceptr address) {
  return api([&] {
    if (address == 0) return;
    forbid_unsafe_call();
    const auto allocation = driver().memory.starting_at(address);
    require(allocation != nullptr);
    if (CUcontext owner = owner_of(*allocation)) {
      synchronize(*owner);
      release(*owner, address);
    } else {  // freeing pool memory does not wait for work that uses it
      require(return_to_pool(address) != nullptr);
      discard(*allocation);
    }
  });
}

CUresult cuMemFreeHost(void* pointer) {
  return cuMemFree_v2(reinterpret_cast<CUdeviceptr>(pointer));
}

CUresult cuMemGetInfo_v2(size_t* available, size_t* total) {
  return api([&] {
    const u64 used = device_at(current_context().device).used_bytes;
    give(total, device_memory_bytes());
    give(available, *total - std::min(*total, used));
  });
}

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t bytes, CUstream handle) {
  return api([&] {
    CUstream_st& stream = stream_of(handle);
    allocate_async(address, bytes, device_at(stream.context->device).default_pool, stream);
  });
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream) {
  return api([&] { allocate_async(address, bytes, pool, stream_of(stream)); });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream handle) {
  return api([&] {
    CUstream_st& stream = stream_of(handle);
    if (address == 0) return;
    const auto allocation = return_to_pool(address);
    require(allocation != nullptr);
    // A graph keeps its addresses, for the next replay.
    const bool captured = stream.point.capture != nullptr;
    if (captured) stream.point.capture->has_memory_nodes = true;
    device_at(allocation->device).used_bytes -= allocation->size;
    enqueue(stream, [allocation, captured] {
      allocation->decommit();
      if (!captured) driver().memory.release(*allocation);
      return 0.0;
    });
  });
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
  return api([&] { give(pool, device_at(device).default_pool); });
}

CUresult cuDeviceGetMemPool(CUmemoryPool* pool, CUdevice device) {
  return cuDeviceGetDefaultMemPool(pool, device);
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  return api([&] {
    require(properties != nullptr && properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
            properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE);
    device_at(properties->location.id);
    forbid_unsafe_call();
    give(pool, driver().pools.create());
    (*pool)->device = properties->location.id;
  });
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  return api([&] {
    require(device_at(driver().pools[pool].device).default_pool != pool);
    driver().pools.destroy(pool);
  });
}

CUresult cuMemPoolTrimTo(CUmemoryPool handle, size_t keep) {
  return api([&] {
    CUmemPoolHandle_st& pool = driver().pools[handle];
    pool.reserved = std::max(pool.used, std::min(pool.reserved, keep));
  });
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  return api([&] {
    require(value != nullptr && attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
    driver().pools[pool].release_threshold = *static_cast<cuuint64_t*>(value);
  });
}

CUresult cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void* value) {
  return api([&] {
    const CUmemPoolHandle_st& pool = driver().pools[handle];
    auto* out = static_cast<cuuint64_t*>(value);
    switch (attribute) {
      case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: return give(out, pool.release_threshold);
      case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT: return give(out, pool.reserved);
      case CU_MEMPOOL_ATTR_USED_MEM_CURRENT: return give(out, pool.used);
      case CU_MEMPOOL_ATTR_USED_MEM_HIGH: return give(out, pool.used_high);
      default:
        throw Fault{CUDA_ERROR_INVALID_VALUE, format("unknown pool attribute %d", attribute)};
    }
  });
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr* base, size_t* bytes, CUdeviceptr address) {
  return api([&] {
    const Allocation* allocation = allocation_holding(address);
    require(allocation != nullptr, CUDA_ERROR_NOT_FOUND);
    if (base != nullptr) *base = allocation->base;
    if (bytes != nullptr) *bytes = allocation->size;
  });
}

CUresult cuPointerGetAttribute(void* out, CUpointer_attribute attribute, CUdeviceptr address) {
  return api([&] {
    require(allocation_holding(address) != nullptr);
    pointer_attribute(out, attribute, address);
  });
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is the Driver API's
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** out,
                                CUdeviceptr address) {
  return api([&] {
    for (unsigned i = 0; i < count; ++i) pointer_attribute(out[i], attributes[i], address);
  });
}

}  // extern "C"
