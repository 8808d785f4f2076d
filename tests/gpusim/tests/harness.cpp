#include "tests/gpusim/tests/harness.hpp"

#include <nvrtc.h>

#include <stdexcept>

namespace gpusim {

void SimTest::SetUp() {
  const std::pair<const char*, const char*> defaults[] = {{"GPUSIM_DEVICES", "2"},
                                                          {"GPUSIM_ARCH", "sm_90"},
                                                          {"GPUSIM_SEED", "0"},
                                                          {"GPUSIM_BLOCK_ORDER", "shuffled"},
                                                          {"GPUSIM_RESIDENT_BLOCKS", "0"},
                                                          {"GPUSIM_MEMORY", "0"},
                                                          {"GPUSIM_CHECKS", "1"},
                                                          {"GPUSIM_DRIVER_VERSION", "13090"},
                                                          {"GPUSIM_CUBINS", ""},
                                                          {"GPUSIM_MULTIPROCESSORS", "0"}};
  for (const auto& [name, value] : defaults) ASSERT_TRUE(gpusimSet(name, value)) << name;
  ASSERT_EQ(cuInit(0), CUDA_SUCCESS);
  EXPECT_CU(cuDevicePrimaryCtxRetain(&context_, 0));
  EXPECT_CU(cuCtxSetCurrent(context_));
}

void SimTest::TearDown() {
  gpusimRecover();
  EXPECT_CU(cuDevicePrimaryCtxRelease(0));
}

std::string compile(const std::string& source, const char* arch, bool cubin) {
  int major = 0;
  int minor = 0;
  nvrtcVersion(&major, &minor);
  std::vector<const char*> arguments{arch, "-std=c++17", "-default-device", "-w"};
  if (major * 100 + minor >= 1209) arguments.push_back("--no-cache");

  nvrtcProgram program = nullptr;
  nvrtcCreateProgram(&program, source.c_str(), "test.cu", 0, nullptr, nullptr);
  const bool compiled = nvrtcCompileProgram(program, static_cast<int>(arguments.size()),
                                            arguments.data()) == NVRTC_SUCCESS;
  size_t size = 0;
  (!compiled ? nvrtcGetProgramLogSize
   : cubin   ? nvrtcGetCUBINSize
             : nvrtcGetPTXSize)(program, &size);
  std::string output(size, '\0');
  (!compiled ? nvrtcGetProgramLog : cubin ? nvrtcGetCUBIN : nvrtcGetPTX)(program, output.data());
  nvrtcDestroyProgram(&program);
  if (!compiled) throw std::runtime_error(output);
  return output;
}

CUfunction load(const std::string& ptx, const char* name) {
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  if (cuModuleLoadData(&module, ptx.c_str()) != CUDA_SUCCESS ||
      cuModuleGetFunction(&function, module, name) != CUDA_SUCCESS) {
    throw std::runtime_error(std::string("cannot load ") + name + ": " + gpusimLastMessage());
  }
  return function;
}

}  // namespace gpusim
