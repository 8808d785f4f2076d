// Fingerprints and tuning keys. Users' tables hold these, so their inputs never change.
#pragma once

#include <compare>
#include <cstdint>
#include <set>
#include <string_view>
#include <vector>

#include "runtime/family.hpp"

namespace accy {

inline constexpr std::string_view kTuningProduct = "accy.kernel.family_tuning";
inline constexpr std::size_t kMaxExtents = 8;

// 64-bit FNV-1a. An integer is 8 little-endian bytes; a string is its length, then its bytes.
class Fingerprint {
 public:
  Fingerprint& add(std::uint64_t integer);
  Fingerprint& add(std::string_view text);
  std::uint64_t value() const { return state_; }

 private:
  void add_byte(std::uint8_t byte) { state_ = (state_ ^ byte) * 0x100000001b3; }

  std::uint64_t state_ = 0xcbf29ce484222325;
};

std::uint64_t device_fingerprint(const DeviceInfo& device);
// Of a family's name, or of a key's operation.
inline std::uint64_t text_fingerprint(std::string_view text) {
  return Fingerprint().add(text).value();
}
// Of a catalog's names, in any order.
std::uint64_t catalog_fingerprint(const std::vector<Candidate>& candidates);

struct TuningKey {
  std::uint64_t device = 0;
  std::uint64_t family = 0;
  std::uint64_t operation = 0;
  DType dtype = DType::f32;
  std::uint32_t family_version = 0;
  std::vector<std::uint64_t> extents{};

  static TuningKey of(const DeviceInfo& device, const Family::Info& family, const ProblemKey& key);

  std::uint64_t fingerprint() const;
  // Whether they agree in all but their extents.
  bool same_class(const TuningKey& other) const {
    return device == other.device && family == other.family && operation == other.operation &&
           dtype == other.dtype && family_version == other.family_version;
  }
  auto operator<=>(const TuningKey&) const = default;
};

// The devices in a map by TuningKey, in which each one's keys lie together.
template <class Map>
std::set<std::uint64_t> devices_in(const Map& map) {
  std::set<std::uint64_t> devices;
  for (auto at = map.begin(); at != map.end();) {
    const std::uint64_t device = at->first.device;
    devices.insert(device);
    at = device == UINT64_MAX ? map.end() : map.lower_bound(TuningKey{.device = device + 1});
  }
  return devices;
}

}  // namespace accy
