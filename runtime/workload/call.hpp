// A call as users write it, and the signature that it stands for.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/call/signature.hpp"

namespace accy {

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

// Whether the op updates an output named `out`. Then --out gives its initial value, from which it
// takes its shape too.
inline bool needs_initial_out(const Family::Info& info) { return info.updated_output == "out"; }

// Its tensors are specs, such as "f32:64x32". Refuses what the op does.
Signature signature_of(const CallArguments& call, const DeviceInfo& device);

}  // namespace accy
