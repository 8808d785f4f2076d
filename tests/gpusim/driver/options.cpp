#include "tests/gpusim/driver/options.hpp"

#include <unistd.h>

#include <charconv>

namespace gpusim {
namespace {

constexpr int kKiB = 1024;
constexpr int kMiB = 1024 * kKiB;
constexpr u64 kGiB = u64{1} << 30;

// Each has the limits of its architecture and the size of a common card of it.
constexpr Profile kProfiles[] = {
    {75, 40, 64 * kKiB, 64 * kKiB, 1024, 16, 4 * kMiB, 16 * kGiB},
    {80, 108, 163 * kKiB, 164 * kKiB, 2048, 32, 40 * kMiB, 40 * kGiB},
    {86, 82, 99 * kKiB, 100 * kKiB, 1536, 16, 6 * kMiB, 24 * kGiB},
    {89, 58, 99 * kKiB, 100 * kKiB, 1536, 24, 48 * kMiB, 24 * kGiB},
    {90, 132, 227 * kKiB, 228 * kKiB, 2048, 32, 50 * kMiB, 80 * kGiB},
};

bool parse_number(std::string_view text, u64& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end();
}

}  // namespace

Options::Options() : profile(&kProfiles[4]) {}

bool Options::set(std::string_view name, std::string_view value) {
  if (name == "GPUSIM_ARCH") {
    for (const Profile& candidate : kProfiles) {
      if (value != format("sm_%d", candidate.arch)) continue;
      profile = &candidate;
      return true;
    }
    return false;
  }
  if (name == "GPUSIM_BLOCK_ORDER") {
    schedule.ascending = value == "ascending";
    return schedule.ascending || value == "shuffled";
  }
  const std::pair<std::string_view, std::string*> paths[] = {
      {"GPUSIM_CUBINS", &cubin_folder},
      {"GPUSIM_EXECUTIONS", &executions_folder},
      {"GPUSIM_FORMS", &forms_file},
      {"GPUSIM_MUTANTS", &mutants_folder}};
  for (const auto& [known, path] : paths) {
    if (known != name) continue;
    *path = value;
    return true;
  }
  const std::pair<std::string_view, u64*> numbers[] = {
      {"GPUSIM_SEED", &schedule.seed},
      {"GPUSIM_RESIDENT_BLOCKS", &schedule.resident_blocks},
      {"GPUSIM_RESEED", &reseed},
      {"GPUSIM_DEVICES", &devices},
      {"GPUSIM_MULTIPROCESSORS", &multiprocessors},
      {"GPUSIM_REGISTERS", &registers},
      {"GPUSIM_MEMORY", &memory_bytes},
      {"GPUSIM_FAIL_ALLOCATION", &failing_allocation},
      {"GPUSIM_DRIVER_VERSION", &driver_version},
      {"GPUSIM_CHECKS", &checks},
      {"GPUSIM_TRACE", &trace}};
  for (const auto& [known, number] : numbers) {
    if (known == name) return parse_number(value, *number);
  }
  return false;
}

void Options::read_environment() {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (!text.starts_with("GPUSIM_") || equals + 1 == text.size()) continue;
    if (!set(text.substr(0, equals), text.substr(equals + 1))) {
      throw Fault{CUDA_ERROR_INVALID_VALUE, format("unknown setting or bad value: %s", *entry)};
    }
  }
}

}  // namespace gpusim
