// The kit's measurements, by name. The first word of a name is its stage:
//
//   bench   a benchmark's default kernel, beside a peer
//   host    the host's time for a warm call
//   times   every candidate of a benchmark
//   spread  every candidate of a smaller problem, from its family's grid
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace accy::gpu_kit {

std::vector<std::string> measurement_names();

// Fills the cache with their kernels. It leaves the GPU alone, so tests may run meanwhile.
void compile_measurements(std::span<const std::string_view> names);

// Prints a table with one row for each, in order, and returns whether none failed. They are of one
// stage. A fault of the device throws, and a measurement that hangs ends the process.
bool measure(const std::filesystem::path& plugins, const std::filesystem::path& output,
             std::span<const std::string_view> names);

}  // namespace accy::gpu_kit
