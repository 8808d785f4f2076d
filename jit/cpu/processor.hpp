// What the processor says of itself.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace accy::jit_cpu {

struct Processor {
  std::string model{};
  std::optional<std::uint32_t> vendor_id{};
  std::optional<std::uint32_t> device_id{};
  // The best named architecture that both it and the operating system support.
  std::string_view architecture{};
  // The rest of its target: ",+feature" for each beyond the architecture, and ",tune=name".
  std::string refinements{};
  // Whether its widest vectors go through units of half their width.
  bool halves_vectors = false;
};

Processor this_processor();

}  // namespace accy::jit_cpu
