// Which memory accesses happen before which, by vector clocks.
//
// Time is one counter for the launch, and every access takes a tick. A clock holds, for each agent
// of a block, a time before which all of that agent's accesses are ordered. An agent is a warp, or
// the copy engine that signals one mbarrier. When one lane releases or acquires, its whole warp is
// taken to have done so. Like every short cut here, that can miss a race but cannot invent one.
#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "tests/gpusim/machine/kernel.hpp"

namespace gpusim {

inline constexpr u32 kWarpAgents = 32;
inline constexpr u32 kCopyAgents = 31;
// This entry of a clock is the time of the latest acquire of device scope.
inline constexpr u32 kDeviceEntry = kWarpAgents + kCopyAgents;

struct Clock : std::array<u32, kDeviceEntry + 1> {
  void join(const Clock& other) {
    for (size_t i = 0; i < size(); ++i) (*this)[i] = std::max((*this)[i], other[i]);
  }
};

// An access, as the checks remember it.
struct Stamp {
  u32 time = 0;
  u32 lanes = 0;
  u32 pc : 22 = 0;  // of the instruction after it
  u32 agent : 6 = 0;
  u32 strong : 1 = 0;
  u32 asynchronous : 1 = 0;
  u32 undefined : 1 = 0;  // it stored a value that came from unwritten memory
};

// What blocks have released to the whole device, by block number.
struct Release {
  u32 time;
  std::array<u32, kWarpAgents> covers;
};
using Releases = std::unordered_map<u64, std::vector<Release>>;

class Ordering {
 public:
  explicit Ordering(size_t warps) : warps_(warps) {}
  void start(u32 now) { started_ = synced_ = now; }
  u32 started() const { return started_; }
  // Everything before this is ordered for every thread.
  u32 synced() const { return synced_; }
  u32 last_release(const Warp& warp) const;

  static Stamp stamp(const Warp& warp, u32 lanes, bool strong);
  // Whether an access of this block happens before what `lanes` of the warp do now.
  bool ordered(const Stamp& earlier, const Warp& warp, u32 lanes) const;
  // The same for an access of another block.
  bool ordered_across(const Stamp& earlier, u64 block, const Warp& warp) const;
  bool proxy_fenced(const Stamp& write) const { return write.time < proxy_fenced_[write.agent]; }

  void release(const Warp& warp, Clock& into);
  void acquire(const Warp& warp, const Clock& from);
  void sync_block(u32 now) { synced_ = now; }
  void sync_lanes(const Warp& warp, u32 lanes);
  void fence(const Warp& warp, const Order& order);
  void proxy_fence(const Warp& warp) { release(warp, proxy_fenced_); }

 private:
  struct WarpView {
    Clock seen{};
    u32 last_release = 0;
    std::array<std::array<u32, kLanes>, kLanes> lanes_synced{};
  };

  std::vector<WarpView> warps_;
  Clock fenced_{};
  Clock proxy_fenced_{};
  u32 started_ = 0;
  u32 synced_ = 0;
};

// "the store at PTX line 12 by thread 3".
std::string describe(const Stamp& stamp, const Kernel& kernel, const char* what);

}  // namespace gpusim
