// A call as the runtime knows it once it has been checked: the op, and how its tensors lie.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "runtime/family.hpp"

namespace accy {

inline constexpr std::size_t kMaxTensors = 64;

// A valid call, without its addresses.
struct Signature {
  const Family* family = nullptr;
  OwnedOp op;
  std::vector<Role> roles;
  std::vector<Operand> operands;
  // Inputs that an output may overwrite before they are read, and that are copied first.
  std::vector<int> overlapped_inputs;
  // Outputs whose footprints cross. They may still share no byte, which only addresses can tell.
  std::vector<std::pair<int, int>> crossing_outputs;
  // See Request.
  bool exact_sizes = false;
  Index terms = 0;

  // For tensors that are apart and fully aligned. Refuses what the family does, and an output that
  // overlaps itself.
  static Signature of_layouts(const Family& family, OpView op, std::span<const Layout> layouts,
                              const DeviceInfo& device);
  // With the tensors' own alignment and overlaps.
  static Signature of_tensors(const Family& family, OpView op, std::span<const Tensor> tensors,
                              const DeviceInfo& device);

  // Marks `output` as in place, if its role allows that for `input`, which starts at the same
  // address, and the two are one view.
  bool try_in_place(int input, int output);
  // Whether `input` is the twin that its role asks about, if the two start at the same address.
  bool could_be_twin(int input) const;

  bool writes_nothing() const;
  std::vector<Layout> layouts() const { return {operands.begin(), operands.end()}; }

  enum class Nulls { refused, accepted };
  // What each call must pass beside having this signature: outputs are writable and share no byte,
  // and pointers are aligned to their elements.
  void check_addresses(std::span<const Tensor> tensors, Nulls nulls) const;
};

// "scan(axis=0) x: f32[4, 8], out: f32[4, 8]", with the fields that are not at their defaults.
std::string to_string(const Signature& signature);
template <>
inline constexpr bool kPrintable<Signature> = true;

// Family::outputs, after refusing the types that the family does not take.
std::vector<Layout> infer_outputs(const Family& family, OpView op, std::span<const Layout> inputs,
                                  std::optional<DType> dtype);

// Refuses an unknown name, listing the known ones.
const Family& find_family(std::span<const Family* const> families, std::string_view name);

}  // namespace accy
