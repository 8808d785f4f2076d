// Function attributes, launch limits and launches.
#include <cstdio>
#include <cstring>
#include <fstream>

#include "tests/gpusim/driver/driver.hpp"
#include "tests/gpusim/driver/timing.hpp"

namespace gpusim {
namespace {

constexpr u32 kMaxThreads = 1024;
constexpr u32 kMaxParameterBytes = 32764;

u32 thread_limit(const Kernel& kernel) {
  if (kernel.required_threads > 0) return kernel.required_threads;
  return kernel.max_threads > 0 ? kernel.max_threads : kMaxThreads;
}

void check_limits(const Launch& launch, const CUfunc_st& function) {
  const Kernel& kernel = *launch.kernel;
  const auto limit = [&](const char* what, u64 value, u64 least, u64 most) {
    if (value >= least && value <= most) return;
    throw Fault{CUDA_ERROR_INVALID_VALUE, format("launch of %s: %s is %lu, outside %lu to %lu",
                                                 kernel.name.c_str(), what, value, least, most)};
  };
  limit("grid x", launch.grid[0], 1, INT32_MAX);
  limit("grid y", launch.grid[1], 1, 65535);
  limit("grid z", launch.grid[2], 1, 65535);
  limit("block z", launch.block[2], 1, 64);
  limit("threads per block", volume(launch.block), std::max(kernel.required_threads, 1U),
        thread_limit(kernel));
  limit("parameter bytes", kernel.parameter_bytes, 0, kMaxParameterBytes);
  limit("dynamic shared memory (more needs the opt-in)", launch.dynamic_shared_bytes, 0,
        function.max_dynamic_shared);
  limit("shared memory", u64{kernel.static_shared_bytes} + launch.dynamic_shared_bytes, 0,
        driver().options.profile->shared_per_block);
}

std::vector<u8> pack_parameters(const Kernel& kernel, void** pointers, void** extra) {
  std::vector<u8> packed(kernel.parameter_bytes);
  require(pointers == nullptr || extra == nullptr);
  if (pointers != nullptr) {
    for (const auto& [offset, bytes] : kernel.parameters) {
      std::memcpy(&packed[offset], *pointers++, bytes);
    }
    return packed;
  }
  const u8* buffer = nullptr;
  size_t size = 0;
  for (; extra != nullptr && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
      buffer = static_cast<const u8*>(extra[1]);
    } else {
      require(extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE);
      size = *static_cast<size_t*>(extra[1]);
    }
  }
  if (size != packed.size() || (size > 0 && buffer == nullptr)) {
    throw Fault{CUDA_ERROR_INVALID_VALUE,
                format("launch of %s: it takes %zu bytes of parameters, and got %zu",
                       kernel.name.c_str(), packed.size(), size)};
  }
  std::copy_n(buffer, size, packed.begin());
  return packed;
}

void trace(const Kernel& kernel, const GpusimCounters& c) {
  std::fprintf(stderr,
               "gpusim: %.80s: blocks %lu; instructions: integer %lu, float %lu, double %lu, "
               "tensor %lu, memory %lu, warp %lu, control %lu; global: read %lu B, written %lu B, "
               "sectors %lu; shared: wavefronts %lu, bank conflicts %lu; barriers %lu\n",
               kernel.name.c_str(), c.blocks, c.integer_instructions, c.float_instructions,
               c.double_instructions, c.tensor_instructions, c.memory_instructions,
               c.warp_instructions, c.control_instructions, c.global_bytes_read,
               c.global_bytes_written, c.global_sectors, c.shared_wavefronts, c.bank_conflicts,
               c.barriers);
}

// Appends to GPUSIM_FORMS what this process has not yet said there.
void record_forms(const Kernel& kernel, const std::vector<bool>& run) {
  if (driver().options.forms_file.empty()) return;
  std::string lines;
  for (size_t i = 0; i < run.size(); ++i) {
    const std::string line = (run[i] ? "ran " : "skipped ") + kernel.forms[i] + '\n';
    if (driver().recorded_forms.insert(line).second) lines += line;
  }
  if (!lines.empty()) std::ofstream(driver().options.forms_file, std::ios::app) << lines;
}

// Adds the next numbered file to GPUSIM_EXECUTIONS: the kernel's name, a line of pairs of a PTX
// line and how often a warp ran it, and the PTX. A guarded instruction has no pair, since `issued`
// leaves out the warps in which no lane passed its guard.
void record_executions(const Kernel& kernel, const std::vector<u64>& issued) {
  const std::string& folder = driver().options.executions_folder;
  if (folder.empty()) return;
  static int launches = 0;
  std::ofstream file(folder + format("/%06d.txt", launches++));
  file << kernel.name << '\n';
  for (size_t i = 0; i < issued.size(); ++i) {
    const Instruction& instruction = kernel.code[i];
    if (instruction.unit == Unit::none || instruction.guard.offset != 0) continue;
    file << instruction.line << ':' << issued[i] << ' ';
  }
  file << '\n' << *kernel.ptx;
}

double run(const Launch& launch, CUfunction function) {
  Driver& state = driver();
  if (!state.functions.live.contains(function)) {
    throw Fault{CUDA_ERROR_LAUNCH_FAILED,
                "a graph ran after the module of " + launch.kernel->name + " was unloaded"};
  }
  const LaunchResult result = state.options.mutants_folder.empty()
                                  ? run_launch(launch, state.memory)
                                  : run_with_mutants(launch);
  record_forms(*launch.kernel, result.forms_run);
  record_executions(*launch.kernel, result.issued);
  GpusimCounters& counters = state.last_counters = result.counters;
  counters.model_nanoseconds = launch_nanoseconds(counters, launch.multiprocessors);
  if (state.options.trace != 0) trace(*launch.kernel, counters);
  return counters.model_nanoseconds;
}

// Only the real assembler knows. It gives a kernel that trades registers all that a block may have,
// and 32 never limit a launch.
u64 registers_of(const Kernel& kernel) {
  if (driver().options.registers != 0) return driver().options.registers;
  const bool trades = kernel.ptx->find("setmaxnreg") != std::string::npos;
  return trades ? 65536 / thread_limit(kernel) / 8 * 8 : 32;
}

}  // namespace
}  // namespace gpusim

using namespace gpusim;

extern "C" {

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction handle) {
  return api([&] {
    const Kernel& kernel = *driver().functions[handle].kernel;
    switch (attribute) {
      case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return give(value, thread_limit(kernel));
      case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return give(value, kernel.static_shared_bytes);
      case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return give(value, kernel.local_bytes);
      case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        return give(value, handle->max_dynamic_shared);
      case CU_FUNC_ATTRIBUTE_PTX_VERSION: return give(value, handle->target);
      case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return give(value, driver().options.profile->arch);
      case CU_FUNC_ATTRIBUTE_NUM_REGS: return give(value, registers_of(kernel));
      default:
        throw Fault{CUDA_ERROR_INVALID_VALUE, format("unknown function attribute %d", attribute)};
    }
  });
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  return api([&] {
    CUfunc_st& function = driver().functions[handle];
    if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) return;
    require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value >= 0);
    require(s64{value} + function.kernel->static_shared_bytes <=
            driver().options.profile->shared_per_block);
    function.max_dynamic_shared = value;
  });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction handle, int threads,
                                                     size_t dynamic_shared) {
  return api([&] {
    const Profile& profile = *driver().options.profile;
    require(threads > 0);
    const u64 shared = driver().functions[handle].kernel->static_shared_bytes + dynamic_shared +
                       (profile.shared_per_multiprocessor - profile.shared_per_block);
    give(blocks, std::min<u64>({static_cast<u64>(profile.blocks_per_multiprocessor),
                                profile.threads_per_multiprocessor / round_up(threads, kLanes),
                                profile.shared_per_multiprocessor / std::max<u64>(shared, 1)}));
  });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream_handle, void** parameters, void** extra) {
  return api([&] {
    CUstream_st& stream = stream_of(stream_handle);
    const CUfunc_st& function = driver().functions[handle];
    if (function.module->context_id != stream.context->id) {
      throw Fault{CUDA_ERROR_INVALID_HANDLE,
                  "launch of " + function.kernel->name + ": its module is of another context"};
    }
    Options& options = driver().options;
    if (options.reseed != 0) options.schedule = options.schedule.next();
    const Launch launch{.kernel = function.kernel,
                        .grid = {grid_x, grid_y, grid_z},
                        .block = {block_x, block_y, block_z},
                        .dynamic_shared_bytes = shared_bytes,
                        .parameters = pack_parameters(*function.kernel, parameters, extra),
                        .device = stream.context->device,
                        .multiprocessors = static_cast<u32>(multiprocessor_count()),
                        .schedule = options.schedule,
                        .checks = options.checks != 0};
    check_limits(launch, function);
    enqueue(stream, [launch, handle] { return run(launch, handle); });
  });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* c, CUfunction function, void** parameters,
                          void** extra) {
  if (c == nullptr) return CUDA_ERROR_INVALID_VALUE;
  if (c->numAttrs > 0) return CUDA_ERROR_NOT_SUPPORTED;
  return cuLaunchKernel(function, c->gridDimX, c->gridDimY, c->gridDimZ, c->blockDimX, c->blockDimY,
                        c->blockDimZ, c->sharedMemBytes, c->hStream, parameters, extra);
}

}  // extern "C"
