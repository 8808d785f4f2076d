// The command line, parsed. Ops and their flags come from the families' own descriptions.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runtime/family.hpp"

namespace accy::cli {

// OP TENSOR... and its flags, from the command line or a line of a workload.
struct CallArguments {
  const Family* family = nullptr;
  OwnedOp op;
  std::vector<std::size_t> given_fields;
  std::vector<std::string> inputs;
  std::optional<std::string> initial;  // of the family's updated output
  std::optional<DType> dtype;

  // How an application's tensors lie, if not as the command would lay them.
  std::vector<std::string> output_specs;
  Dims alignments;
  std::vector<std::string> in_place;    // outputs, by name
  std::vector<std::string> overlapped;  // inputs, by name
  std::vector<std::string> twins;       // likewise
  bool prepared = false;

  std::optional<Device> device;
  bool device_is_numbered = false;
  std::string kernel;
  bool deterministic = false;

  // The ranges of the letters that stand for sizes, and the fields whose values are such letters.
  std::string grid;
  std::vector<std::pair<std::size_t, char>> lettered_fields;
};

inline constexpr Index kMostShards = 1'000'000;

// The Ith of N shares of the work, from 0.
struct Shard {
  Index index = 0;
  Index count = 1;
};

struct Arguments : CallArguments {
  using Command = void (*)(const Arguments&);

  Command command = nullptr;  // null if help or the version was asked for, and printed
  bool json = false;

  // The commands' own.
  std::vector<std::filesystem::path> outputs;
  std::optional<std::filesystem::path> workload;
  std::optional<std::filesystem::path> bundle;
  std::optional<std::filesystem::path> times;
  std::vector<std::filesystem::path> files;
  std::optional<Shard> shard;
  bool again = false;
  std::vector<std::string> architectures;
  std::optional<std::string> emit;
  std::optional<Index> part;
  bool all = false;
  double seconds = 1;
  std::uint64_t seed = 1;
  int runs = 3;
  int repeats = 1;
  int pass_over = 0;
  bool exact = false;
  std::string without;
  bool trace = false;
  std::vector<const Family*> families;
  std::vector<std::filesystem::path> tables;
  bool tuning_too = false;
};

// Refuses a wrong call.
Arguments parse_arguments(int argc, const char* const* argv);
// The same for the words of a workload's line, of which there is at least one.
CallArguments parse_call(std::vector<std::string> words);

}  // namespace accy::cli
