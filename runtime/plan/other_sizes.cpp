#include "runtime/plan/other_sizes.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/call/outline.hpp"

namespace accy {
namespace {

constexpr double kLargestSize = 0x1p40;

// For each label, the key's extents that change when it is doubled, in order.
std::vector<std::vector<std::size_t>> effects_of_labels(const Outline& outline,
                                                        const Analysis& analysis) {
  const std::vector<std::uint64_t>& own = analysis.key().extents;
  std::vector<std::vector<std::size_t>> effects(outline.labels.size());
  for (std::size_t label = 0; label < effects.size(); ++label) {
    std::vector<Index> sizes = outline.extents();
    sizes[label] *= 2;
    const std::optional<Signature> call = outline.at(sizes, analysis.device());
    if (!call) continue;
    const Analysis doubled(*call, analysis.device());
    const std::vector<std::uint64_t>& extents = doubled.key().extents;
    for (std::size_t i = 0; i < std::min(own.size(), extents.size()); ++i) {
      if (extents[i] != own[i]) effects[label].push_back(i);
    }
  }
  return effects;
}

// Takes each extent for the product of the labels that change it. From the last to the first, each
// is set by the largest of those that change no later one, and the rest of those become 1.
std::vector<Index> sizes_for(const Outline& outline, const Analysis& analysis,
                             std::span<const std::uint64_t> wanted) {
  std::vector<Index> sizes = outline.extents();
  const std::vector<std::vector<std::size_t>> effects = effects_of_labels(outline, analysis);
  std::vector<double> extents(analysis.key().extents.begin(), analysis.key().extents.end());
  const auto resize = [&](std::size_t label, double size) {
    size = std::clamp(std::round(size), 1.0, kLargestSize);
    for (const std::size_t i : effects[label]) {
      extents[i] = extents[i] * size / double(sizes[label]);
    }
    sizes[label] = static_cast<Index>(size);
  };
  for (std::size_t i = extents.size(); i-- > 0;) {
    std::vector<std::size_t> factors;
    for (std::size_t label = 0; label < sizes.size(); ++label) {
      if (!effects[label].empty() && effects[label].back() == i) factors.push_back(label);
    }
    if (factors.empty() || extents[i] == 0 || extents[i] == double(wanted[i])) continue;
    const std::size_t largest =
        std::ranges::max(factors, {}, [&](std::size_t label) { return sizes[label]; });
    for (const std::size_t label : factors) {
      if (label != largest) resize(label, 1);
    }
    resize(largest, double(sizes[largest]) * double(wanted[i]) / extents[i]);
  }
  return sizes;
}

}  // namespace

std::map<std::string, double> predictions_at(const Analysis& analysis,
                                             std::span<const std::uint64_t> extents,
                                             const DeviceInfo& device) try {
  std::optional<Signature> call = analysis.signature();
  if (!std::ranges::equal(extents, analysis.key().extents)) {
    const Outline outline(*call);
    call = outline.at(sizes_for(outline, analysis, extents), device);
    if (!call) return {};
  }
  const Analysis there(*call, device);
  TuningKey key = there.key();
  key.device = analysis.key().device;
  if (!key.same_class(analysis.key()) || !std::ranges::equal(key.extents, extents)) return {};
  std::map<std::string, double> times;
  for (const Candidate* each : there.ranked()) times.emplace(each->name, each->predicted_ns);
  return times;
} catch (const Error& error) {
  // Other sizes may pass a limit of the family's.
  if (error.code() == ErrorCode::out_of_memory) throw;
  return {};
}

}  // namespace accy
