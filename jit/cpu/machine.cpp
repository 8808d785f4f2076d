#include "jit/cpu/machine.hpp"

#include <fstream>

#include "jit/cpu/architecture.hpp"
#include "jit/cpu/processor.hpp"
#include "support/cores.hpp"
#include "support/text.hpp"

namespace accy::jit_cpu {
namespace {

// The first core's, so that a machine with two kinds of core gives one answer.
void read_cache_sizes(DeviceInfo& info) {
  for (int index = 0;; ++index) {
    const std::string folder = formatted("/sys/devices/system/cpu/cpu0/cache/index{}/", index);
    int level = 0;
    std::string type;
    Index kib = 0;
    std::ifstream(folder + "level") >> level;
    std::ifstream(folder + "type") >> type;
    std::ifstream(folder + "size") >> kib;
    if (level == 0) return;
    if (type == "Instruction" || kib <= 0) continue;
    if (level == 1) info.cpu.l1_bytes = kib << 10;
    if (level == 2) info.cpu.l2_bytes = kib << 10;
    if (level >= 2) info.last_level_cache_bytes = kib << 10;
  }
}

}  // namespace

DeviceInfo this_machine(int threads) {
  const Processor processor = this_processor();
  DeviceInfo info = typical_processor(processor.architecture, processor.model,
                                      threads > 0 ? threads : default_thread_count());
  info.vendor_id = processor.vendor_id;
  info.device_id = processor.device_id;
  info.target += processor.refinements;
  if (processor.halves_vectors) {
    info.f32_flops_per_cycle /= 2;
    info.f64_flops_per_cycle /= 2;
  }
  read_cache_sizes(info);
  return info;
}

}  // namespace accy::jit_cpu
