#include "support/cores.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <memory>

#include "support/loader.hpp"
#include "support/text.hpp"

namespace accy {
namespace {

bool openmp_pins_threads() {
  if (const auto bind = variable_value("OMP_PROC_BIND")) return lowered(*bind) != "false";
  return std::ranges::any_of(std::array{"OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"},
                             [](const char* name) { return variable_value(name).has_value(); });
}

void add_openmp_places(void* library, std::vector<int>& cores) {
  const auto places = reinterpret_cast<int (*)()>(dlsym(library, "omp_get_num_places"));
  const auto size = reinterpret_cast<int (*)(int)>(dlsym(library, "omp_get_place_num_procs"));
  const auto list = reinterpret_cast<void (*)(int, int*)>(dlsym(library, "omp_get_place_proc_ids"));
  if (places == nullptr || size == nullptr || list == nullptr) return;
  for (int place = 0; place < places(); ++place) {
    const std::size_t first = cores.size();
    cores.resize(first + size(place));
    list(place, cores.data() + first);
  }
}

// libgomp pins the thread that loads it, and then only its list of places remembers the others.
// Wheels carry copies under names such as libgomp-a34b3233.so.1, out of the global scope.
std::vector<int> cores_known_to_libgomp() {
  constinit static std::atomic<const std::vector<int>*> known = nullptr;
  if (const std::vector<int>* cores = known) return *cores;
  std::vector<int> cores;
  for (const LoadedObject& object : loaded_objects()) {
    if (object.file.find("libgomp") == std::string::npos) continue;
    const std::unique_ptr<void, int (*)(void*)> library(
        dlopen(object.file.c_str(), RTLD_LAZY | RTLD_NOLOAD), dlclose);
    if (library) add_openmp_places(library.get(), cores);
  }
  if (!cores.empty()) known = new std::vector(cores);
  return cores;
}

}  // namespace

void Cores::add_affinity_of(pid_t thread) {
  decltype(mask_) theirs{};
  sched_getaffinity(thread, sizeof theirs, theirs.data());
  CPU_OR_S(sizeof mask_, mask_.data(), mask_.data(), theirs.data());
}

Cores Cores::of_process() {
  Cores cores;
  cores.add_affinity_of(getpid());
  if (!openmp_pins_threads()) return cores;
  for (const int core : cores_known_to_libgomp()) {
    CPU_SET_S(core, sizeof cores.mask_, cores.mask_.data());
  }
  // Other runtimes pin the main thread only as they start the rest of their team.
  std::error_code ignored;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", ignored)) {
    cores.add_affinity_of(parse_number<pid_t>(task.path().filename().native()).value_or(getpid()));
  }
  return cores;
}

int Cores::count() const { return std::max(1, CPU_COUNT_S(sizeof mask_, mask_.data())); }

void Cores::adopt() const {
  Cores own;
  own.add_affinity_of(0);
  // Some sandboxes kill for this call, so it is made only if it changes something.
  if (!CPU_EQUAL_S(sizeof mask_, mask_.data(), own.mask_.data())) {
    sched_setaffinity(0, sizeof mask_, mask_.data());
  }
}

int default_thread_count() {
  int threads = std::min(Cores::of_process().count(), cgroup_thread_limit().value_or(INT_MAX));
  for (const char* name : {"OMP_NUM_THREADS", "OMP_THREAD_LIMIT"}) {
    // A list has a count for each level of nesting. A bad value is for OpenMP to complain of.
    const std::string_view outermost = split(variable_value(name).value_or(""), ',').front();
    const auto limit = parse_number<int>(trimmed(outermost));
    if (limit && *limit > 0) threads = std::min(threads, *limit);
  }
  return threads;
}

}  // namespace accy
