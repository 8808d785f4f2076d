#include "runtime/tuning/times.hpp"

#include <fcntl.h>

#include <cerrno>
#include <cmath>

#include "jit/backend.hpp"
#include "runtime/workload/text.hpp"
#include "support/file.hpp"

namespace accy {
namespace {

constexpr std::string_view kTimesHeader =
    "device,architecture,multiprocessors,clock_ghz,memory_gbps,call,kernel,ns";
constexpr std::size_t kTimesColumns = 8;

std::string csv_quoted(std::string_view text) {
  return '"' + replaced(std::string(text), "\"", "\"\"") + '"';
}

std::vector<std::string> csv_fields(std::string_view line) {
  std::vector<std::string> fields(1);
  bool quoted = false;
  char last = 0;
  for (const char c : line) {
    if (c == '"') quoted = !quoted;
    if (c == ',' && !quoted) {
      fields.emplace_back();
    } else if (c != '"' || (quoted && last == '"')) {
      fields.back() += c;
    }
    last = c;
  }
  for (std::string& field : fields) field = std::string(trimmed(field));
  return fields;
}

bool is_times_header(std::string_view line) {
  return lowered(joined(csv_fields(line), ",")) == kTimesHeader;
}

[[noreturn]] void refuse_as_times(const std::filesystem::path& path) {
  refuse("{} is not a file of times, whose first line is {}", in_quotes(path.native()),
         kTimesHeader);
}

template <class T>
T positive_number(std::string_view text, std::string_view column) {
  const std::optional<T> value = parse_number<T>(text);
  if (!value || !(*value > 0) || !std::isfinite(static_cast<double>(*value))) {
    refuse("{} is {}, not a positive number", column, in_quotes(text));
  }
  return *value;
}

// CPUs of one architecture differ in more than the other columns say, so the name is followed by
// the bytes of three caches and the f32 flops in a cycle: "x86-64-v3 32768 524288 33554432 32".
std::string architecture_text(const DeviceInfo& device) {
  const std::string_view name =
      device.portable_target.empty() ? device.target : device.portable_target;
  if (device.is_cuda()) return std::string(name);
  return formatted("{} {} {} {} {}", name, device.cpu.l1_bytes, device.cpu.l2_bytes,
                   device.last_level_cache_bytes, device.f32_flops_per_cycle);
}

DeviceInfo parse_architecture(const std::string& text) {
  const std::vector<std::string_view> words = split(text, ' ');
  DeviceInfo device = describe_architecture(text.substr(0, text.find(' ')));
  if (words.size() != (device.is_cuda() ? 1U : 5U)) {
    refuse("{} is not a GPU's architecture, or a CPU's with its caches and flops", in_quotes(text));
  }
  if (device.is_cuda()) return device;
  device.cpu.l1_bytes = positive_number<Index>(words[1], "the size of L1");
  device.cpu.l2_bytes = positive_number<Index>(words[2], "the size of L2");
  device.last_level_cache_bytes = positive_number<Index>(words[3], "the size of the last cache");
  device.f32_flops_per_cycle = positive_number<double>(words[4], "the flops in a cycle");
  device.f64_flops_per_cycle = device.f32_flops_per_cycle / 2;
  return device;
}

TimesRow times_row(std::string_view line, const std::string& origin) try {
  const std::vector<std::string> fields = csv_fields(line);
  if (fields.size() != kTimesColumns) refuse("has {} fields, not {}", fields.size(), kTimesColumns);
  DeviceInfo device = parse_architecture(fields[1]);
  device.name = interned(fields[0]);
  device.units = positive_number<int>(fields[2], "multiprocessors");
  device.clock_ghz = positive_number<double>(fields[3], "clock_ghz");
  device.memory_gbps = positive_number<double>(fields[4], "memory_gbps");
  return {origin, device, fields[5], lowered(fields[6]), positive_number<double>(fields[7], "ns")};
} catch (const Error& error) {
  refuse("{}: {}", origin, error.what());
}

}  // namespace

void append_times(const std::filesystem::path& path, const Signature& call,
                  const DeviceInfo& device, std::span<const Timing> timings) {
  const Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!file) fail_on_file("write", path, errno);
  const std::string old = read_file(file.get(), path, kMaxWorkloadBytes);
  const std::vector<std::string_view> lines = workload_lines(old);
  const auto first = std::ranges::find_if(lines, [](auto line) { return !trimmed(line).empty(); });
  if (first != lines.end() && !is_times_header(*first)) refuse_as_times(path);

  std::string text = old.empty() || old.ends_with('\n') ? "" : "\n";
  if (first == lines.end()) text += formatted("{}\n", kTimesHeader);
  for (const Timing& timing : timings) {
    if (timing.median_ns() == 0) continue;
    text +=
        formatted("{},{},{},{},{},{},{},{}\n", csv_quoted(device.name), architecture_text(device),
                  device.units, device.clock_ghz, device.memory_gbps,
                  csv_quoted(workload_line(call, device, {})), timing.kernel, timing.median_ns());
  }
  // In one write, so that a process that is killed leaves whole lines.
  if (const int error = file.write(text)) fail_on_file("write", path, error);
}

std::vector<TimesRow> read_times(const std::filesystem::path& path) {
  const std::string text = read_file(path, kMaxWorkloadBytes);
  std::vector<TimesRow> rows;
  bool has_header = false;
  int number = 0;
  for (const std::string_view line : workload_lines(text)) {
    ++number;
    if (trimmed(line).empty()) continue;
    // Files that were joined have a header each.
    if (is_times_header(line)) {
      has_header = true;
      continue;
    }
    if (!has_header) refuse_as_times(path);
    rows.push_back(times_row(line, formatted("{} line {}", in_quotes(path.native()), number)));
  }
  return rows;
}

}  // namespace accy
