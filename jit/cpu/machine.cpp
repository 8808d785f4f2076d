// The machine that this process runs on, as its processor and its system describe it.
#include <array>
#include <cstring>
#include <fstream>

#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

#include "jit/cpu/architecture.hpp"
#include "jit/cpu/cpu.hpp"
#include "support/cores.hpp"
#include "support/text.hpp"

namespace accy::jit_cpu {
namespace {

#if defined(__x86_64__)
struct CpuidLeaf {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};

// Zeros if the processor has no such leaf.
CpuidLeaf cpuid(unsigned leaf) {
  CpuidLeaf out;
  __get_cpuid_count(leaf, 0, &out.eax, &out.ebx, &out.ecx, &out.edx);
  return out;
}

bool has_all(unsigned word, unsigned bits) { return (word & bits) == bits; }

// The register files that the operating system saves.
unsigned saved_state(const CpuidLeaf& basic) {
  if (!has_all(basic.ecx, bit_OSXSAVE)) return 0;
  unsigned state = 0;
  asm("xgetbv" : "=a"(state) : "c"(0) : "edx");
  return state;
}
constexpr unsigned kAvxState = 0x06;
constexpr unsigned kAvx512State = 0xe6;

// What the device's fingerprint is made of, and so must not depend on what built accy. That rules
// out __builtin_cpu_supports, which in GCC 12 finds no feature of a Hygon or a Zhaoxin.
struct X86 {
  CpuidLeaf vendor = cpuid(0);
  CpuidLeaf basic = cpuid(1);
  CpuidLeaf more = cpuid(7);
  CpuidLeaf extended = cpuid(0x80000001);
  unsigned state = saved_state(basic);
  unsigned amd_family =
      vendor.ebx == signature_AMD_ebx ? (basic.eax >> 8 & 0xf) + (basic.eax >> 20 & 0xff) : 0;

  // The levels of the x86-64 ABI.
  bool v2 = has_all(basic.ecx,
                    bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B) &&
            has_all(extended.ecx, bit_LAHF_LM);
  bool avx = v2 && has_all(basic.ecx, bit_AVX) && has_all(state, kAvxState);
  bool v3 = avx && has_all(basic.ecx, bit_FMA | bit_F16C | bit_MOVBE) &&
            has_all(more.ebx, bit_AVX2 | bit_BMI | bit_BMI2) && has_all(extended.ecx, bit_LZCNT);
  bool v4 =
      v3 && has_all(state, kAvx512State) &&
      has_all(more.ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL);
};

// To Clang a feature implies those it builds on, and a hypervisor may hide any: so each counts only
// with its base. Features that no computation on tensors can use are left out.
std::string features_beyond_level(const X86& cpu) {
  std::string features = cpu.avx && !cpu.v3 ? ",+avx" : "";
// The builtin takes only a literal.
#define ACCY_ADD(base, name) \
  features.append((base) && __builtin_cpu_supports(name) ? ",+" name : "")
  ACCY_ADD(cpu.avx && !cpu.v3, "f16c");
  ACCY_ADD(cpu.avx && !cpu.v3, "fma");
  ACCY_ADD(cpu.v2, "prfchw");
  ACCY_ADD(cpu.v2, "gfni");
  ACCY_ADD(cpu.v3, "avxvnni");
  ACCY_ADD(cpu.v4, "avx512ifma");
  ACCY_ADD(cpu.v4, "avx512vbmi");
  ACCY_ADD(cpu.v4, "avx512vbmi2");
  ACCY_ADD(cpu.v4, "avx512vnni");
  ACCY_ADD(cpu.v4, "avx512bitalg");
  ACCY_ADD(cpu.v4, "avx512vpopcntdq");
  ACCY_ADD(cpu.v4, "avx512bf16");
  ACCY_ADD(cpu.v4, "avx512fp16");
#undef ACCY_ADD
  return features;
}

// The nearest processor whose timings Clang knows. Judging by features also places future models.
const char* schedule_for(const X86& cpu) {
  if (cpu.amd_family >= 0x19) return cpu.v4 ? "znver4" : "znver3";
  if (cpu.amd_family == 0x17) return __builtin_cpu_supports("clwb") ? "znver2" : "znver1";
  if (!__builtin_cpu_is("intel") || !cpu.v3) return "generic";
  if (cpu.v4) {
    if (__builtin_cpu_supports("avx512fp16")) return "sapphirerapids";
    return __builtin_cpu_supports("avx512vbmi2") ? "icelake-server" : "skylake-avx512";
  }
  if (__builtin_cpu_supports("gfni")) return "alderlake";
  return __builtin_cpu_supports("clflushopt") ? "skylake" : "haswell";
}

std::string brand_name() {
  const std::array leaves{cpuid(0x80000002), cpuid(0x80000003), cpuid(0x80000004)};
  std::array<char, sizeof leaves + 1> text{};
  std::memcpy(text.data(), leaves.data(), sizeof leaves);
  return std::string(trimmed(text.data()));
}

DeviceInfo this_processor(int threads) {
  __builtin_cpu_init();  // the caller may be a static constructor
  const X86 cpu;
  const char* level = cpu.v4 ? "x86-64-v4" : cpu.v3 ? "x86-64-v3" : cpu.v2 ? "x86-64-v2" : "x86-64";
  DeviceInfo info = typical_processor(level, brand_name(), threads);
  constexpr unsigned kFamilyAndModel = 0x0fff0ff0;  // the signature without its stepping
  info.vendor_id = cpu.vendor.ebx;
  info.device_id = cpu.basic.eax & kFamilyAndModel;
  info.target =
      interned(formatted("{}{},tune={}", level, features_beyond_level(cpu), schedule_for(cpu)));
  // Zen 4's widest vectors go through units of half their width.
  if (cpu.v4 && cpu.amd_family == 0x19) {
    info.f32_flops_per_cycle /= 2;
    info.f64_flops_per_cycle /= 2;
  }
  return info;
}
#else
DeviceInfo this_processor(int threads) {
  std::ifstream file("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1");
  DeviceInfo info = typical_processor("aarch64", "Arm", threads);
  if (std::uint32_t id = 0; file >> std::hex >> id) {
    const std::uint32_t vendor = id >> 24;
    const std::uint32_t model = id >> 4 & 0xfff;
    info = typical_processor("aarch64", formatted("Arm {:#x} {:#x}", vendor, model), threads);
    info.vendor_id = vendor;
    info.device_id = model;
  }
  // Kernels use nothing newer, so every core since Armv8.2's runs the same, tested code.
  const auto add = [&](unsigned long bit, const char* name) {
    if ((getauxval(AT_HWCAP) & bit) == 0) return;
    info.target = interned(formatted("{},+{}", info.target, name));
  };
  add(HWCAP_ATOMICS, "lse");
  add(HWCAP_ASIMDHP, "fullfp16");
  add(HWCAP_ASIMDDP, "dotprod");
  return info;
}
#endif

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
  DeviceInfo info = this_processor(threads > 0 ? threads : default_thread_count());
  read_cache_sizes(info);
  return info;
}

}  // namespace accy::jit_cpu
