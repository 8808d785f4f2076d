#include "jit/cpu/cpu.hpp"

#include <sched.h>

#include <fstream>
#include <map>

#include "support/cores.hpp"
#include "support/file.hpp"
#include "support/text.hpp"
#include "tests/jit/cpu/kernels.hpp"

namespace accy::test {
namespace {

using testing::HasSubstr;

std::optional<int> thread_limit_with(const std::map<std::string, std::string>& files) {
  const TemporaryFolder root;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root.path() / name).parent_path());
    write_file(root.path() / name, text);
  }
  return cgroup_thread_limit(root.path());
}

TEST(CpuMachine, TheTightestQuotaOfAnyEnclosingGroupLimitsThreads) {
  EXPECT_EQ(thread_limit_with({}), std::nullopt);
  EXPECT_EQ(thread_limit_with(
                {{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", "max 100000\n"}}),
            std::nullopt);
  EXPECT_EQ(thread_limit_with({{"proc/self/cgroup", "0::/pod/job:1\n"},
                               {"sys/fs/cgroup/pod/cpu.max", "250000 100000\n"},
                               {"sys/fs/cgroup/pod/job:1/cpu.max", "800000 100000\n"},
                               {"sys/fs/cgroup/other/cpu.max", "100000 100000\n"}}),
            3);
}

TEST(CpuMachine, ReadsVersionOneGroupsAlsoFromInsideAContainer) {
  const auto limit_for_quota = [](const std::string& quota) {
    return thread_limit_with({{"proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n"},
                              {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", quota},
                              {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}});
  };
  EXPECT_EQ(limit_for_quota("50000\n"), 1);
  EXPECT_EQ(limit_for_quota("-1\n"), std::nullopt);
}

TEST(CpuMachine, FindsGroupsWhereverTheyAreMounted) {
  // A container sees its own group as the mount's top, and here the process is in a subgroup.
  EXPECT_EQ(thread_limit_with(
                {{"proc/self/cgroup", "4:cpu,cpuacct:/docker/abc/job\n"},
                 {"proc/self/mountinfo",
                  "30 25 0:26 /docker/abc /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
                  "31 25 0:27 /docker/ab /other ro - cgroup cgroup rw,cpu,cpuacct\n"
                  "32 25 0:27 /docker/abc /sys/fs/cgroup/cpu,cpuacct ro master:9 - cgroup cgroup "
                  "rw,cpu,cpuacct\n"},
                 {"other/cpu.cfs_quota_us", "100000\n"},
                 {"other/cpu.cfs_period_us", "100000\n"},
                 {"sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "200000\n"},
                 {"sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "100000\n"}}),
            2);
  EXPECT_EQ(thread_limit_with(
                {{"proc/self/cgroup", "0::/job\n"},
                 {"proc/self/mountinfo", "30 25 0:26 / /mnt/my\\040groups rw - cgroup2 none rw\n"},
                 {"mnt/my groups/job/cpu.max", "300000 100000\n"}}),
            3);
}

TEST(CpuMachine, ThreadsFollowTheAffinityMaskAndAreInTheName) {
  cpu_set_t all;
  ASSERT_EQ(sched_getaffinity(0, sizeof all, &all), 0);
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  const DeviceInfo pinned = jit_cpu::this_machine(0);
  sched_setaffinity(0, sizeof all, &all);

  EXPECT_EQ(pinned.units, 1);
  EXPECT_THAT(pinned.name, HasSubstr("1 thread)"));
  EXPECT_THAT(jit_cpu::this_machine(6).name, HasSubstr("6 threads"));
  EXPECT_EQ(jit_cpu::this_machine(6).target, pinned.target);
}

#ifdef __x86_64__
TEST(CpuMachine, ClangIsGivenTheFeaturesThatLinuxLists) {
  std::ifstream cpuinfo("/proc/cpuinfo");
  std::string flags;
  while (std::getline(cpuinfo, flags) && !flags.starts_with("flags")) {
  }
  flags += ' ';
  std::string checks;
  for (const auto& [flag, macro] :
       std::map<std::string, std::string>{{"sse4_2", "__SSE4_2__"},
                                          {"avx", "__AVX__"},
                                          {"avx2", "__AVX2__"},
                                          {"fma", "__FMA__"},
                                          {"f16c", "__F16C__"},
                                          {"bmi2", "__BMI2__"},
                                          {"gfni", "__GFNI__"},
                                          {"avx512bw", "__AVX512BW__"},
                                          {"avx512_vnni", "__AVX512VNNI__"},
                                          {"avx512_vbmi2", "__AVX512VBMI2__"}}) {
    const bool listed = flags.find(" " + flag + " ") != std::string::npos;
    checks += formatted("\n#{} {}\n#error {}\n#endif", listed ? "ifndef" : "ifdef", macro, flag);
  }
  const DeviceInfo info = jit_cpu::this_machine(1);
  EXPECT_EQ(info.has_feature("prfchw"), flags.find(" 3dnowprefetch ") != std::string::npos);
  EXPECT_EQ(info.has_feature("avx512vnni"), flags.find(" avx512_vnni ") != std::string::npos);
  EXPECT_FALSE(info.has_feature("prf"));
  EXPECT_NO_THROW(jit_cpu::compiler().compile(cpu_source("", checks), info.target));
  EXPECT_EQ(jit_cpu::describe(info.portable_target)->cpu.vector_bytes, info.cpu.vector_bytes);
}
#endif

}  // namespace
}  // namespace accy::test
