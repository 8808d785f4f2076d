// A peer that computes nothing, so that the kit's comparison has something to find.
#include "tools/gpu-kit/peers/peer.hpp"

namespace {

class Idle final : public kit::Peer {
 public:
  std::string name() const override { return "idle"; }
  void run() override {}
};

}  // namespace

kit::Peer* kit_make_peer(const kit::Call& /*call*/) { return new Idle; }
