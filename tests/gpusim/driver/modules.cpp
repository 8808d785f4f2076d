// Loading of modules.
#include <elf.h>

#include <cstdio>
#include <cstring>
#include <fstream>
#include <sstream>

#include "tests/gpusim/driver/driver.hpp"

namespace gpusim {
namespace {

constexpr int kDefaultSharedLimit = 48 * 1024;

// The newest PTX that a driver compiles: 8.0 from 12.0, and 9.0 from 13.0. 12.6 brought none.
int newest_ptx(u64 driver_version) {
  const int major = static_cast<int>(driver_version / 1000);
  const int minor = static_cast<int>(driver_version % 1000 / 10);
  return (major - 4) * 10 + minor - (major == 12 && minor >= 6 ? 1 : 0);
}

// Machine code cannot be interpreted. So that a driver which loads cubins can still be imitated,
// the PTX that a caller falls back to is kept in GPUSIM_CUBINS, and stands in for that cubin later.
thread_local std::string declined_cubin_file;

std::string cubin_file(const void* image) {
  Elf64_Ehdr header;
  std::memcpy(&header, image, sizeof header);
  const size_t size = std::max(header.e_shoff + u64{header.e_shnum} * header.e_shentsize,
                               header.e_phoff + u64{header.e_phnum} * header.e_phentsize);
  const size_t hash = std::hash<std::string_view>()({static_cast<const char*>(image), size});
  return driver().options.cubin_folder + format("/%016zx.ptx", hash);
}

std::string stand_in_for_cubin(const void* image) {
  require(!driver().options.cubin_folder.empty(), CUDA_ERROR_NO_BINARY_FOR_GPU);
  declined_cubin_file = cubin_file(image);
  const std::ifstream file(declined_cubin_file);
  require(file.good(), CUDA_ERROR_NO_BINARY_FOR_GPU);
  declined_cubin_file.clear();
  return (std::ostringstream() << file.rdbuf()).str();
}

void place_variables(const PtxModule& ptx, CUmod_st& module) {
  for (const Variable& variable : ptx.variables) {
    if (variable.space == Space::shared || variable.external) continue;
    const u32 width = size_of(variable.type);
    const u64 bytes = std::max<u64>(variable.bytes, variable.initializer.size() * width);
    const auto allocation = allocate(*module.context, bytes, Allocation::Kind::device);
    module.globals[variable.name] = allocation->base;
    std::memset(allocation->data, 0, bytes);
    std::memset(allocation->written.get(), 1, bytes);
    u8* to = allocation->data;
    for (const Operand& item : variable.initializer) {
      u64 bits = literal_bits(item, variable.type);
      if (item.kind == Operand::Kind::name) bits += module.globals.at(item.name);
      std::memcpy(std::exchange(to, to + width), &bits, std::min(width, 8U));
    }
  }
}

CUmodule load_module(const void* image) {
  CUctx_st& context = current_context();
  const Options& options = driver().options;
  require(image != nullptr);
  if (options.driver_version < 12030) forbid_unsafe_call();
  const auto* text = static_cast<const char*>(image);
  const bool is_cubin = std::strncmp(text, ELFMAG, SELFMAG) == 0;
  const std::string source = is_cubin ? stand_in_for_cubin(image) : text;
  require(source.find(".version") != std::string::npos, CUDA_ERROR_INVALID_IMAGE);
  const PtxModule ptx = parse_ptx(source);
  require(is_cubin || ptx.version <= newest_ptx(options.driver_version),
          CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
  const int arch = options.profile->arch;
  if (ptx.target > arch || (ptx.exact_target && ptx.target != arch)) {
    throw Fault{CUDA_ERROR_INVALID_PTX,
                format("PTX for sm_%d does not run on sm_%d", ptx.target, arch)};
  }
  CUmod_st module{&context, context.id, {}, {}};
  place_variables(ptx, module);
  std::vector<std::shared_ptr<const Kernel>> kernels;
  const auto kept_source = std::make_shared<const std::string>(source);
  for (const Function& entry : ptx.functions) {
    if (!entry.is_kernel) continue;
    const auto kernel = std::make_shared<Kernel>(decode_kernel(ptx, entry, module.globals));
    kernel->ptx = kept_source;
    kernels.push_back(kernel);
  }
  if (!declined_cubin_file.empty()) std::ofstream(std::exchange(declined_cubin_file, "")) << source;

  CUmodule handle = driver().modules.create();
  *handle = std::move(module);
  for (const auto& kernel : kernels) {
    CUfunction function = handle->functions[kernel->name] = driver().functions.create();
    const int spare = kDefaultSharedLimit - static_cast<int>(kernel->static_shared_bytes);
    *function = {kernel, handle, std::max(spare, 0), ptx.target};
  }
  return handle;
}

CUmod_st& loaded(CUmodule handle) {
  CUmod_st& module = driver().modules[handle];
  require(usable(module.context).id == module.context_id, CUDA_ERROR_INVALID_HANDLE);
  return module;
}

}  // namespace
}  // namespace gpusim

using namespace gpusim;

extern "C" {

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return api([&] {
    try {
      give(module, load_module(image));
    } catch (const std::logic_error& error) {
      throw Fault{CUDA_ERROR_INVALID_PTX, format("malformed PTX (%s)", error.what())};
    } catch (const PtxError& error) {
      throw Fault{CUDA_ERROR_INVALID_PTX, error.what()};
    }
  });
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is the Driver API's
CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count,
                            CUjit_option* options, void** values) {
  const CUresult result = cuModuleLoadData(module, image);
  char* log = nullptr;
  size_t log_bytes = 0;
  for (unsigned i = 0; i < count; ++i) {
    if (options[i] == CU_JIT_ERROR_LOG_BUFFER) log = static_cast<char*>(values[i]);
    if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) {
      log_bytes = static_cast<unsigned>(reinterpret_cast<size_t>(values[i]));
    }
  }
  if (log != nullptr && result == CUDA_ERROR_INVALID_PTX) {
    api([&] { std::snprintf(log, log_bytes, "%s", driver().last_message.c_str()); });
  }
  return result;
}

CUresult cuModuleUnload(CUmodule handle) {
  return api([&] {
    CUmod_st& module = loaded(handle);
    synchronize(*module.context);
    for (const auto& [name, function] : module.functions) driver().functions.destroy(function);
    for (const auto& [name, address] : module.globals) release(*module.context, address);
    driver().modules.destroy(handle);
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule handle, const char* name) {
  return api([&] {
    const auto& functions = loaded(handle).functions;
    require(name != nullptr && functions.contains(name), CUDA_ERROR_NOT_FOUND);
    give(function, functions.at(name));
  });
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr* address, size_t* bytes, CUmodule handle,
                              const char* name) {
  return api([&] {
    const auto& globals = loaded(handle).globals;
    require(name != nullptr && globals.contains(name), CUDA_ERROR_NOT_FOUND);
    if (address != nullptr) *address = globals.at(name);
    if (bytes != nullptr) *bytes = driver().memory.starting_at(globals.at(name))->size;
  });
}

}  // extern "C"
