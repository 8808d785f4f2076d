// Running kernels on private data, for the tuner, the check before first use, and selftest.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "runtime/plan/analysis.hpp"
#include "runtime/plan/executable.hpp"

namespace accy {

// The problem as the kernels see it, out of place so that runs can be repeated, and with -1 for
// scalars other than 0 and 1 so that results stay exact and bounded.
Signature private_signature(const Analysis& analysis);

// Private tensors for one signature, with the family's seeded data, on which kernels are verified
// and timed. Each tensor lies between guard bytes, which are compared along with its values.
class Trial {
 public:
  // Each tensor's bytes, with its gaps and guards.
  using Images = std::vector<std::vector<std::byte>>;

  // Throws `out_of_memory` if the tensors, with that much scratch for kernels, would take more than
  // half of the free memory. The signature has no overlap, other than in place.
  Trial(Signature signature, Target target, std::uint64_t seed, Index scratch_bytes = 0);

  // What the family's reference makes of the data.
  Images reference() const;
  // Restores the inputs, poisons the outputs, runs, and returns what that left.
  Images run(const Executable& executable) const;
  // The first difference in words; empty if there is none.
  std::string difference(const Images& expected, const Images& actual) const;

  // The device's nanoseconds for one of that many runs.
  double time(const Executable& executable, int repeats) const;

 private:
  // Whether an output works in place over this input.
  bool overwritten(std::size_t operand) const;
  void restore() const;

  Signature signature_;
  Target target_;
  std::vector<Index> origins_;  // where element (0, ..., 0) is in each image
  Images initial_;
  std::vector<std::shared_ptr<void>> memory_;
  std::vector<Tensor> tensors_;
};

}  // namespace accy
