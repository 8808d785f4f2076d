// The few CUDA Runtime functions that CUB's and CUTLASS's host code calls, on top of the Driver
// API. NVIDIA's own runtime needs undocumented driver tables, so it cannot run on gpusim. With this
// in its place, those libraries choose their own kernels, parameters and grids.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <string_view>

namespace {

struct Configuration {
  dim3 grid;
  dim3 block;
  size_t shared;
  void* stream;
} configuration;

std::map<const void*, CUfunction>& functions() {
  static std::map<const void*, CUfunction> by_stub;
  return by_stub;
}

// The two APIs number the errors that matter here alike.
cudaError_t status(CUresult result) { return static_cast<cudaError_t>(result); }

void must(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  std::fprintf(stderr, "cannot load the program's kernels: error %d\n", result);
  std::exit(1);
}

}  // namespace

extern "C" {

// The program is built with PTX alone, uncompressed.
void** __cudaRegisterFatBinary(void* wrapper) {
  const char* fatbin = static_cast<const char**>(wrapper)[1];
  const std::string_view bytes(fatbin, 16 + reinterpret_cast<const size_t*>(fatbin)[1]);
  const size_t start = bytes.find(".version");
  CUcontext context;
  CUmodule module;
  must(cuInit(0));
  must(cuDevicePrimaryCtxRetain(&context, 0));
  must(cuCtxSetCurrent(context));
  must(cuModuleLoadData(&module, std::string(bytes.substr(start)).c_str()));
  return reinterpret_cast<void**>(module);
}
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
void __cudaRegisterVar() {}
char __cudaInitModule(void**) { return 1; }

void __cudaRegisterFunction(void** module, const char* stub, char*, const char* name) {
  must(cuModuleGetFunction(&functions()[stub], reinterpret_cast<CUmodule>(module), name));
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, CUstream_st* stream) {
  configuration = {grid, block, shared, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, void* stream) {
  *grid = configuration.grid;
  *block = configuration.block;
  *shared = configuration.shared;
  *static_cast<void**>(stream) = configuration.stream;
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments,
                             size_t shared, cudaStream_t stream) {
  return status(cuLaunchKernel(functions().at(stub), grid.x, grid.y, grid.z, block.x, block.y,
                               block.z, shared, stream, arguments, nullptr));
}

cudaError_t __cudaGetKernel(const void** kernel, const void* stub) {
  *kernel = stub;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments,
                               size_t shared, cudaStream_t stream) {
  return cudaLaunchKernel(stub, grid, block, arguments, shared, stream);
}

// The attributes ask for clusters of one block, or allow launches to overlap.
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* c, const void* stub, void** arguments) {
  return cudaLaunchKernel(stub, c->gridDim, c->blockDim, arguments, c->dynamicSmemBytes, c->stream);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* stub) {
  *attributes = {};
  cuFuncGetAttribute(&attributes->binaryVersion, CU_FUNC_ATTRIBUTE_BINARY_VERSION,
                     functions().at(stub));
  return status(cuFuncGetAttribute(&attributes->ptxVersion, CU_FUNC_ATTRIBUTE_PTX_VERSION,
                                   functions().at(stub)));
}

cudaError_t cudaFuncSetAttribute(const void* stub, cudaFuncAttribute attribute, int value) {
  if (attribute == cudaFuncAttributeNonPortableClusterSizeAllowed) return cudaSuccess;
  return status(cuFuncSetAttribute(functions().at(stub),
                                   static_cast<CUfunction_attribute>(attribute), value));
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* stub,
                                                                   int threads, size_t shared,
                                                                   unsigned) {
  return status(
      cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, functions().at(stub), threads, shared));
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return status(cuDeviceGetAttribute(value, static_cast<CUdevice_attribute>(attribute), device));
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                             unsigned long long,
                                             cudaDriverEntryPointQueryResult* found) {
  *found = cudaDriverEntryPointSuccess;
  return status(cuGetProcAddress(name, function, version, 0, nullptr));
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return status(cuMemsetD8Async(reinterpret_cast<CUdeviceptr>(to), value, bytes, stream));
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind,
                            cudaStream_t stream) {
  return status(cuMemcpyAsync(reinterpret_cast<CUdeviceptr>(to),
                              reinterpret_cast<CUdeviceptr>(from), bytes, stream));
}

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return status(cuMemAlloc(reinterpret_cast<CUdeviceptr*>(pointer), bytes));
}

cudaError_t cudaGetDevice(int* device) { return status(cuCtxGetDevice(device)); }
cudaError_t cudaSetDevice(int) { return cudaSuccess; }
cudaError_t cudaGetDeviceCount(int* count) { return status(cuDeviceGetCount(count)); }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return status(cuStreamSynchronize(stream));
}
cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaPeekAtLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t) { return "see gpusim's message"; }

}  // extern "C"
