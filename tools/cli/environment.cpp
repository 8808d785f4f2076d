#include "tools/cli/environment.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "runtime/workload/values.hpp"
#include "tools/cli/arguments.hpp"

namespace accy::cli {
namespace {

struct Launcher {
  const char* index;
  const char* count;
  const char* on_this_host;
};

// MPI's come first, since mpirun may itself run under Slurm.
constexpr Launcher kLaunchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"},
    {"SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID"}};

std::optional<Index> number_variable(const char* name) {
  const std::optional<std::string_view> text = variable_value(name);
  return text ? std::optional(parse_integer(name, *text)) : std::nullopt;
}

// The shell of `srun --pty` has a task's variables, and so has all that is typed into it. A real
// task is a child of Slurm's own daemon.
bool is_in_interactive_shell() {
  if (std::getenv("SLURM_PTY_PORT") == nullptr) return false;
  std::string parent;
  std::ifstream(formatted("/proc/{}/comm", ::getppid())) >> parent;
  return parent != "slurmstepd";
}

// srun sets PMI's rank too, but not the rank on the host that MPICH's own launcher does.
bool is_slurms(const Launcher& launcher) {
  return std::string_view(launcher.index).starts_with("SLURM") ||
         (std::string_view(launcher.index) == "PMI_RANK" && !std::getenv(launcher.on_this_host));
}

}  // namespace

Settings read_settings() {
  return as_bad_input([] { return Settings::resolve({}); });
}

std::shared_ptr<detail::Dispatcher> make_dispatcher() {
  return as_bad_input([] { return std::make_shared<detail::Dispatcher>(Config{}); });
}

int Rank::gpu() const {
  return static_cast<int>(on_this_host % std::max<Index>(1, std::ssize(available_devices()) - 1));
}

std::optional<Rank> launcher_rank() {
  // A batch script or an allocation's shell has the count of tasks too, but is only one process.
  const bool in_script =
      std::getenv("SLURM_JOB_ID") != nullptr && std::getenv("SLURM_STEP_NUM_TASKS") == nullptr;
  const bool interactive = is_in_interactive_shell();
  for (const Launcher& launcher : kLaunchers) {
    if (interactive && is_slurms(launcher)) continue;
    if (in_script && std::string_view(launcher.index).starts_with("SLURM")) break;
    const std::optional<Index> index = number_variable(launcher.index);
    const std::optional<Index> count = number_variable(launcher.count);
    if (!index || !count) continue;
    if (*index < 0 || *index >= *count || *count > kMostShards) {
      refuse("{} is {}, but {} is {}", launcher.index, *index, launcher.count, *count);
    }
    const Index local = number_variable(launcher.on_this_host)
                            .value_or(number_variable("SLURM_LOCALID").value_or(*index));
    return Rank{*index, *count, std::max<Index>(local, 0)};
  }
  return std::nullopt;
}

}  // namespace accy::cli
