// The command line, parsed. Ops and their flags come from the families' own descriptions.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runtime/family.hpp"

namespace accy::cli {

struct Arguments {
  using Command = void (*)(const Arguments&);

  Command command = nullptr;  // null if help or the version was asked for, and printed

  std::optional<Device> device;
  std::string kernel;
  bool deterministic = false;
  bool json = false;

  // OP TENSOR... and its flags.
  const Family* family = nullptr;
  OwnedOp op;
  std::vector<std::string> inputs;
  std::optional<std::string> initial;  // of the family's updated output
  std::optional<DType> dtype;

  // The commands' own.
  std::vector<std::filesystem::path> outputs;
  std::optional<std::string> architecture;
  std::optional<std::string> emit;
  std::optional<Index> part;
  bool all = false;
  double seconds = 1;
  std::uint64_t seed = 1;
  int runs = 3;
  int repeats = 1;
  int pass_over = 0;
  bool exact = false;
  std::vector<const Family*> families;
  std::filesystem::path table;
  bool tuning_too = false;
};

// Refuses a wrong call.
Arguments parse_arguments(int argc, const char* const* argv);

}  // namespace accy::cli
