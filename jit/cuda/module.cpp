#include "jit/cuda/module.hpp"

#include <array>
#include <map>
#include <mutex>
#include <utility>

#include "cache/stamp.hpp"
#include "jit/cuda/binary.hpp"
#include "support/text.hpp"

namespace accy::jit_cuda {
namespace {

// Returns why the driver declines the image, if it does. Other failures throw.
CUresult load_image(const Driver& api, std::string_view image, CUmodule& module) {
  // The copy is aligned as a cubin must be, and ends in the zero that PTX needs.
  const CUresult result = api.load_module(&module, std::string(image).c_str());
  if (is_fatal(result) || result == CUDA_ERROR_OUT_OF_MEMORY ||
      result == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) {
    raise(result, "load a kernel");
  }
  return result;
}

// The opt-in only raises a limit: each launch still takes just the shared memory it asks for.
void allow_all_shared_memory(const StreamScope& scope, CUfunction function) {
  int static_bytes = 0;
  check(
      scope.api().function_attribute(&static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function),
      "read a kernel's shared memory size");
  const int limit = scope.gpu().attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  check(scope.api().set_function_attribute(
            function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, limit - static_bytes),
        "raise a kernel's shared memory limit");
}

}  // namespace

Module::Module(std::string name, std::string binary, const StreamScope& scope)
    : name_(std::move(name)),
      binary_(std::move(binary)),
      entries_(find_entries()),
      first_(entry(scope)) {}

PerContext<Module::Entry>& Module::find_entries() {
  struct Table {
    std::mutex mutex;
    std::map<std::string, PerContext<Entry>> by_content;
  };
  static Table& table = *new Table;
  const std::string content = Stamp::of(name_, std::array{std::string_view(binary_)}).text();
  const std::lock_guard lock(table.mutex);
  const bool resident =
      table.by_content.size() < kMostResidentBinaries || table.by_content.contains(content);
  return resident ? table.by_content[content] : transient_entries_;
}

Module::Entry Module::load(const StreamScope& scope) const {
  const Driver& api = scope.api();
  const Binary binary = Binary::unpack(binary_);
  TransientModules& transients = scope.context().transient_modules;
  const bool transient = &entries_ == &transient_entries_;
  if (transient) transients.unload_unused(scope);
  const RelaxedCapture relaxed(api);

  // The cubin comes first: it needs no compiling, and an older driver of the same major version
  // takes it while refusing the PTX.
  CUmodule module = nullptr;
  const CUresult cubin_result =
      binary.cubin.empty() ? CUDA_ERROR_NO_BINARY_FOR_GPU : load_image(api, binary.cubin, module);
  const bool from_ptx = cubin_result != CUDA_SUCCESS;
  if (const CUresult result = from_ptx ? load_image(api, binary.ptx, module) : CUDA_SUCCESS) {
    const bool too_new = result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    fail(too_new ? ErrorCode::unavailable : ErrorCode::compile_failed,
         "the driver, for CUDA {}, loads neither form of {}, which {} compiled for {}. The cubin: "
         "{}. The PTX: {}{}",
         driver_library().text, name_, binary.compiler, binary.target, result_text(cubin_result),
         result_text(result),
         too_new ? ". Update the driver, or point CUDA_HOME at an older toolkit" : "");
  }

  try {
    CUfunction function = nullptr;
    check(api.module_function(&function, module, name_.c_str()), formatted("load {}", name_));
    allow_all_shared_memory(scope, function);
    int registers = 0;
    check(api.function_attribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function),
          "read a kernel's count of registers");
    return {function, from_ptx, registers, transient ? transients.add(module) : nullptr};
  } catch (...) {
    api.unload_module(module);
    throw;
  }
}

}  // namespace accy::jit_cuda
