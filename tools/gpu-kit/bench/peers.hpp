#pragma once

#include <filesystem>
#include <memory>

#include "tools/gpu-kit/peers/peer.hpp"

namespace accy::gpu_kit {

// The driver for a copy, and else the plugin in `plugins` that serves the op. Throws
// std::runtime_error if that is missing or cannot run here.
std::unique_ptr<kit::Peer> make_peer(const std::filesystem::path& plugins, const kit::Call& call);

}  // namespace accy::gpu_kit
