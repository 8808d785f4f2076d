// From OP TENSOR... and its flags to a signature. Both functions refuse what the op does.
#pragma once

#include <optional>
#include <span>

#include "runtime/call/signature.hpp"
#include "tools/cli/arguments.hpp"
#include "tools/cli/input.hpp"

namespace accy::cli {

Signature signature_of(const CallArguments& call, const DeviceInfo& device);

// For a call whose tensors are open already.
Signature signature_with(const CallArguments& call, std::span<const Input> inputs,
                         const std::optional<Input>& initial, const DeviceInfo& device);

}  // namespace accy::cli
