// A peer with faults for the kit to find: it does not start for a sort, ends the process for a
// scan, and otherwise computes nothing.
#include <cstdlib>
#include <stdexcept>

#include "tools/gpu-kit/peers/peer.hpp"

namespace {

class Idle final : public kit::Peer {
 public:
  std::string name() const override { return "idle"; }
  void run() override {}
};

}  // namespace

kit::Peer* kit_make_peer(const kit::Call& call) {
  if (call.op == "sort") throw std::runtime_error("no runtime");
  if (call.op == "scan") std::_Exit(9);
  return new Idle;
}
