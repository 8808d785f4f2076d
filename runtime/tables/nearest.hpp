// The keys near a key. Those that may be compared lie together in a map, ordered by their extents,
// so the map is an index: each extent in turn narrows it to what the remaining distance can reach.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "runtime/tables/key.hpp"

namespace accy {

// The distance between two keys is the sum of weight * abs(log2(ratio of extents)). One key's
// winner serves another up to this distance.
inline constexpr int kNearestCutOff = 1;

namespace detail {

// `probe` is `key`, cut short to the extents of a prefix that is `distance` away.
template <class Map, class Visit>
void walk_near(Map& map, const TuningKey& key, std::span<const double> weights, TuningKey& probe,
               double distance, Visit& visit) {
  constexpr double kReach = kNearestCutOff + 1e-9;
  const std::size_t depth = probe.extents.size();
  if (depth == key.extents.size()) {
    if (const auto found = map.find(probe); found != map.end()) visit(*found, distance);
    return;
  }
  const auto size = [](std::uint64_t extent) { return std::max(1.0, double(extent)); };
  const double weight = depth < weights.size() ? weights[depth] : 1;
  const double wanted = size(key.extents[depth]);
  const double ratio = std::exp2(weight > 0 ? std::min((kReach - distance) / weight, 64.0) : 64);
  const double lowest = std::min(wanted / ratio, 0x1p63);
  probe.extents.push_back(lowest <= 1 ? 0 : static_cast<std::uint64_t>(lowest));
  for (auto at = map.lower_bound(probe); at != map.end(); at = map.lower_bound(probe)) {
    const auto& extents = at->first.extents;
    if (!at->first.same_class(key) || extents.size() <= depth ||
        !std::equal(probe.extents.begin(), probe.extents.end() - 1, extents.begin()) ||
        size(extents[depth]) > wanted * ratio) {
      break;
    }
    probe.extents.back() = extents[depth];
    const double further = distance + weight * std::abs(std::log2(size(extents[depth]) / wanted));
    if (further <= kReach) walk_near(map, key, weights, probe, further, visit);
    if (probe.extents.back()++ == std::numeric_limits<std::uint64_t>::max()) break;
  }
  probe.extents.pop_back();
}

}  // namespace detail

// Calls visit(entry, distance) for each entry of a map by TuningKey that is within the cut-off of
// `key`, in the map's order. Weights that are left out count 1.
template <class Map, class Visit>
void for_each_near(Map& map, const TuningKey& key, std::span<const double> weights, Visit visit) {
  if (map.empty()) return;
  TuningKey probe = key;
  probe.extents.clear();
  detail::walk_near(map, key, weights, probe, 0, visit);
}

}  // namespace accy
