#include "tests/harness/instruction_sets.hpp"

#include <gtest/gtest.h>

#include "jit/backend.hpp"
#include "jit/cpu/cpu.hpp"
#include "runtime/plan/analysis.hpp"
#include "runtime/plan/lower.hpp"
#include "tests/harness/harness.hpp"

namespace accy::test {

DeviceInfo with_vector_bytes(DeviceInfo machine, int vector_bytes) {
  if (machine.family == "x86-64" && vector_bytes < machine.cpu.vector_bytes) {
    machine.target = vector_bytes == 16 ? "x86-64-v2" : "x86-64-v3";
  }
  machine.cpu.vector_bytes = vector_bytes;
  return machine;
}

std::vector<DeviceInfo> widened_processors() {
  std::vector<const char*> architectures{"x86-64-v2", "x86-64-v3"};
  if (full()) architectures.insert(architectures.end(), {"x86-64", "aarch64"});
  std::vector<DeviceInfo> processors;
  for (const char* architecture : architectures) {
    const DeviceInfo typical = describe_architecture(architecture);
    for (int bytes = 64; bytes > typical.cpu.vector_bytes; bytes /= 2) {
      processors.push_back(with_vector_bytes(typical, bytes));
    }
  }
  return processors;
}

void expect_compiles_everywhere(const Sample& sample, std::string_view kernel) {
  const OpView op = sample.op.view();
  std::vector<DeviceInfo> devices = widened_processors();
  for (const char* architecture : {"x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64"}) {
    devices.push_back(describe_architecture(architecture));
  }
  for (const DeviceInfo& device : devices) {
    SCOPED_TRACE(formatted("{} with vectors of {} bytes", device.target, device.cpu.vector_bytes));
    const Signature signature =
        Signature::of_layouts(find_family(builtin_families(), op.name), op, sample.layouts, device);
    const Analysis analysis(signature, device);
    int compiled = 0;
    for (const auto* candidate : analysis.ranked()) {
      if (!kernel.empty() && candidate->name != kernel) continue;
      const Program program = lower(analysis, *candidate);
      for (const Step& step : program.steps) {
        const auto* launch = std::get_if<Launch>(&step);
        if (launch == nullptr) continue;
        EXPECT_NO_THROW(jit_cpu::compiler().compile(launch->source, device.target))
            << candidate->name;
        ++compiled;
      }
    }
    EXPECT_GT(compiled, 0);
  }
}

}  // namespace accy::test
