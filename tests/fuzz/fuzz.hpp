// The fuzz targets: each hands any bytes to a parser, and checks what it accepts.
#pragma once

#include <filesystem>
#include <optional>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/family.hpp"

namespace accy::fuzz {

using Seeds = std::vector<std::string>;

struct Target {
  std::string_view name;
  Seeds (*seeds)();
  // Any exception that leaves this is a fault, a refusal too.
  void (*check)(std::string_view input);
};

extern const Target kNpy, kTable, kBundle, kCache, kWorkload, kEquation, kExpression;

// Ends the run unless the property holds.
void require(bool property, std::string_view detail = "",
             std::source_location where = std::source_location::current());

// What `parse` returns; nothing if it refuses its input, as it may, with a message.
template <class Parse>
auto accepted(Parse parse) -> std::optional<decltype(parse())> {
  try {
    return parse();
  } catch (const Error& error) {
    require(error.code() == ErrorCode::invalid_argument && *error.what() != '\0', error.what());
    return std::nullopt;
  }
}

// Takes the first byte off, as a choice among `count`.
inline std::size_t take_choice(std::string_view& input, std::size_t count) {
  if (input.empty()) return 0;
  const auto byte = static_cast<unsigned char>(input.front());
  input.remove_prefix(1);
  return byte % count;
}

// This process's own, removed at exit.
const std::filesystem::path& scratch_folder();

}  // namespace accy::fuzz
