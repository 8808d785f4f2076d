// The command line, parsed. Ops and their flags come from the families' own descriptions.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runtime/deployment/sweep.hpp"
#include "runtime/tuning/selftest.hpp"

namespace accy::cli {

inline constexpr Index kMostShards = 1'000'000;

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
  bool given_sizes = false;
  double seconds = 1;
  std::uint64_t seed = 1;
  SelftestOptions selftest;
  bool trace = false;
  std::vector<const Family*> families;
  bool tuning_too = false;
};

// Refuses a wrong call.
Arguments parse_arguments(int argc, const char* const* argv);

}  // namespace accy::cli
