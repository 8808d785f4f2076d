// What the stand-in driver offers beyond the Driver API. See docs/internals/gpusim.md.
#pragma once

#include <cstdint>

// An instruction counts once each time that any lanes of a warp execute it together.
struct GpusimCounters {
  std::uint64_t integer_instructions;
  std::uint64_t float_instructions;
  std::uint64_t double_instructions;
  std::uint64_t tensor_instructions;
  std::uint64_t memory_instructions;
  std::uint64_t warp_instructions;
  std::uint64_t control_instructions;
  std::uint64_t tensor_multiplies;
  std::uint64_t global_bytes_read;
  std::uint64_t global_bytes_written;
  std::uint64_t global_sectors;
  std::uint64_t shared_wavefronts;
  std::uint64_t bank_conflicts;  // wavefronts beyond the fewest that the access width allows
  std::uint64_t barriers;        // counted once per block
  std::uint64_t blocks;
  double model_nanoseconds;
};

extern "C" {
// Overrides the environment variable `name`, such as "GPUSIM_SEED". False for a bad name or value.
bool gpusimSet(const char* name, const char* value);
// The counters of the launch that finished last.
void gpusimLastCounters(GpusimCounters* counters);
// The last message printed on standard error, valid until the next one.
const char* gpusimLastMessage();
// Clears sticky errors and drops queued work, which on hardware takes a new process.
void gpusimRecover();
}
