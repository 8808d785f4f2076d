// Mutation testing. With GPUSIM_MUTANTS, each launch is also run without each of its kernel's
// barriers, waits and fences in turn, from the same memory.
//
// A mutant is caught by a failed check, or by a different result outside pool memory where the real
// kernel's result does not vary. Kernels with one name and one sequence of such instructions count
// as the same. For each, the folder gains a .ptx file and a .log of lines "SITE LINE OUTCOME", and
// a site that is caught there is not tried again, even by another process.
#include <algorithm>
#include <filesystem>
#include <fstream>

#include "tests/gpusim/driver/driver.hpp"

namespace gpusim {
namespace {

constexpr int kSchedulesPerLaunch = 2;
constexpr int kSchedulesPerProcess = 8;
constexpr int kSchedulesToAgree = 4;

bool synchronizes(std::string_view form) {
  constexpr std::string_view kPrefixes[] = {"bar.",
                                            "barrier.",
                                            "membar",
                                            "fence",
                                            "wgmma.fence",
                                            "wgmma.wait",
                                            "cp.async.wait",
                                            "cp.async.bulk.wait",
                                            "mbarrier.try_wait",
                                            "mbarrier.test_wait"};
  return std::ranges::any_of(kPrefixes, [&](auto prefix) { return form.starts_with(prefix); });
}

// A wait on an mbarrier succeeds at once, and a barrier's reduction covers only the warp.
void skip_synchronization(Warp& warp, const Instruction& i, u32 mask) {
  if (i.out.empty()) return;
  u64 result = kAllLanes;
  if (i.lane_function != nullptr) {
    const u32 votes = std::popcount(warp.true_lanes(i.in[2]) & mask);
    result = i.lane_function(i, votes, std::popcount(mask), 0, 0);
  }
  for (const u32 lane : Lanes(mask)) warp.set(i.out[0], lane, result);
}

class Snapshot {
 public:
  Snapshot() {
    for (const auto& [address, allocation] : driver().memory.allocations()) {
      if (allocation->usable == 0) continue;
      const auto copy = [size = allocation->size](const u8* from) {
        return from != nullptr ? std::vector(from, from + size) : std::vector<u8>();
      };
      images_.push_back(
          {allocation.get(), copy(allocation->data), copy(allocation->written.get())});
    }
  }

  void restore() const {
    for (const auto& [allocation, data, written] : images_) {
      std::ranges::copy(data, allocation->data);
      std::ranges::copy(written, allocation->written.get());
    }
  }

  // Pool memory is scratch, which may depend on the schedule.
  bool is_current() const {
    return std::ranges::all_of(images_, [](const Image& image) {
      return driver().pooled.contains(image.allocation->base) ||
             std::equal(image.data.begin(), image.data.end(), image.allocation->data);
    });
  }

 private:
  struct Image {
    Allocation* allocation;
    std::vector<u8> data;
    std::vector<u8> written;
  };
  std::vector<Image> images_;
};

class Experiment {
 public:
  explicit Experiment(const Launch& launch)
      : launch_(launch), real_(run_launch(launch, driver().memory)) {}

  const LaunchResult& real() const { return real_; }
  void leave_real_result() const { after_.restore(); }

  // Why the kernel fails without this instruction, or "" if it passes.
  std::string run_without(u32 pc, const Schedule& schedule) const {
    const auto kernel = std::make_shared<Kernel>(*launch_.kernel);
    kernel->code[pc].execute = skip_synchronization;
    Launch mutant = launch_;
    mutant.kernel = kernel;
    mutant.schedule = schedule;
    mutant.max_rounds = 100 * real_.rounds + 1'000'000;
    try {
      if (gives_real_result(mutant)) return "";
    } catch (const Fault& fault) {
      return fault.message.substr(0, fault.message.find_first_of(":\n"));
    }
    Launch again = launch_;
    again.schedule = schedule;
    for (int i = 0; i < kSchedulesToAgree; ++i, again.schedule = again.schedule.next()) {
      if (!gives_real_result(again)) return "";
    }
    return "wrong result";
  }

 private:
  bool gives_real_result(const Launch& launch) const {
    before_.restore();
    run_launch(launch, driver().memory);
    return after_.is_current();
  }

  // Made in this order.
  const Launch& launch_;
  Snapshot before_;
  LaunchResult real_;
  Snapshot after_;
};

std::set<size_t> caught_sites(const std::string& log) {
  std::set<size_t> caught;
  std::ifstream file(log);
  for (std::string line; std::getline(file, line);) {
    if (line.find(" caught ") != std::string::npos) caught.insert(std::stoul(line));
  }
  return caught;
}

}  // namespace

LaunchResult run_with_mutants(const Launch& launch) {
  const Kernel& kernel = *launch.kernel;
  std::vector<u32> sites;
  std::string sequence;
  for (u32 pc = 0; pc < kernel.code.size(); ++pc) {
    const Instruction& instruction = kernel.code[pc];
    if (instruction.unit == Unit::none || !synchronizes(kernel.forms[instruction.form])) continue;
    sites.push_back(pc);
    sequence += kernel.forms[instruction.form];
  }
  if (sites.empty()) return run_launch(launch, driver().memory);

  const std::string stem =
      driver().options.mutants_folder +
      format("/%.80s-%016zx", kernel.name.c_str(), std::hash<std::string>()(sequence));
  if (!std::filesystem::exists(stem + ".ptx")) std::ofstream(stem + ".ptx") << *kernel.ptx;
  const std::set<size_t> caught = caught_sites(stem + ".log");
  std::ofstream log(stem + ".log", std::ios::app);
  if (!log) throw Fault{CUDA_ERROR_LAUNCH_FAILED, "GPUSIM_MUTANTS: cannot write " + stem + ".log"};

  static auto& schedules_tried = *new std::map<std::pair<std::string, size_t>, int>;
  const Experiment experiment(launch);
  for (size_t site = 0; site < sites.size(); ++site) {
    if (caught.contains(site)) continue;
    const u32 pc = sites[site];
    const auto record = [&](const std::string& outcome) {
      log << site << ' ' << kernel.code[pc].line << ' ' << outcome << '\n';
    };
    if (experiment.real().issued[pc] == 0) {
      record("unexecuted");
      continue;
    }
    int& tried = schedules_tried[{stem, site}];
    for (int i = 0; i < kSchedulesPerLaunch && tried < kSchedulesPerProcess; ++i) {
      Schedule schedule = launch.schedule;
      schedule.seed += 3 * static_cast<u64>(++tried);
      const std::string fault = experiment.run_without(pc, schedule.next());
      record(fault.empty() ? "survived" : "caught " + fault);
      if (!fault.empty()) break;
    }
  }
  experiment.leave_real_result();
  return experiment.real();
}

}  // namespace gpusim
