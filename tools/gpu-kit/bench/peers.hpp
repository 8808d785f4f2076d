#pragma once

#include <filesystem>
#include <memory>

#include "tools/gpu-kit/peers/peer.hpp"

namespace accy::gpu_kit {

// The driver for a copy, and else the plugin in `plugins` that serves the op. Throws
// std::runtime_error if that cannot run here. A missing plugin throws too, unless it is optional.
std::unique_ptr<kit::Peer> make_peer(const std::filesystem::path& plugins, const kit::Call& call,
                                     bool is_optional);

}  // namespace accy::gpu_kit
