#include "runtime/tuning/probe.hpp"

#include <algorithm>
#include <utility>

#include "runtime/call/outline.hpp"
#include "runtime/compile/kernel_library.hpp"
#include "runtime/tuning/trial.hpp"
#include "support/math.hpp"

namespace accy {
namespace {

// Of all of a probe's tensors.
constexpr Index kSmallProbeBytes = Index{512} << 10;
constexpr Index kLargestProbeBytes = Index{16} << 20;
// Extents keep their remainders by this, as strides do.
constexpr Index kKeptMultiple = Outline::kKeptMultiple;
constexpr Index kWholeTile = 256;
constexpr Index kLeastBatch = 2;

Index bytes_spanned(const Signature& signature) {
  Index bytes = 0;
  for (const Operand& operand : signature.operands) bytes += operand.reach().bytes();
  return bytes;
}

bool is_batch(const Outline& outline, int label) {
  return std::ranges::any_of(outline.tensors, [&](const Outline::Axes& axes) {
    return std::ranges::any_of(axes, [&](const Outline::Axis& axis) {
      return axis.label == label && axis.number < std::ssize(axes) - 2;
    });
  });
}

Index halved(Index extent) {
  const Index kept = extent >= 2 * kKeptMultiple ? kKeptMultiple : 1;
  return extent - extent / 2 / kept * kept;
}

// A step towards the range from `least` to twice that.
Index towards(Index least, Index extent) {
  if (extent < least) return extent + round_up(extent, kKeptMultiple);
  return extent < 2 * least ? extent : halved(extent);
}

std::vector<Source> kernels_of(const Candidate& candidate) {
  const Program program = candidate.lower();
  std::vector<Source> sources;
  for (const Source* source : sources_of(program)) sources.push_back(*source);
  return sources;
}

}  // namespace

DeviceInfo probe_device(DeviceInfo device) {
  device.units = 1;
  return device;
}

std::optional<Signature> probe_for(const Analysis& analysis, const Candidate& candidate) {
  const std::vector<Source> wanted = kernels_of(candidate);
  const DeviceInfo device = probe_device(analysis.device());
  const auto has_same_kernels = [&](const Signature& call) {
    const Analysis other(call, device);
    const Candidate& same = *other.find(candidate.name);
    return same.unfit.empty() && kernels_of(same) == wanted;
  };

  Signature probe = private_signature(analysis);
  for (Operand& operand : probe.operands) operand.twin_of = -1;
  const Outline outline(probe);
  std::vector<Index> extents = outline.extents();
  std::vector<int> labels;
  for (int label = 0; label < std::ssize(extents); ++label) {
    if (extents[label] > 1) labels.push_back(label);
  }
  const auto change = [&](int label, Index extent) {
    if (extent == extents[label]) return false;
    std::vector<Index> changed = extents;
    changed[label] = extent;
    std::optional<Signature> other = outline.at(changed, device);
    if (!other || !has_same_kernels(*other)) return false;
    probe = std::move(*other);
    extents = std::move(changed);
    return true;
  };

  // The verdict holds for all sizes, so short axes grow to fill a tile. That also lets long ones
  // shrink where a kernel takes no small operands.
  for (bool changed = true; std::exchange(changed, false);) {
    for (const int label : labels) {
      const Index least = is_batch(outline, label) ? kLeastBatch : kWholeTile;
      changed |= change(label, towards(least, extents[label]));
    }
  }
  while (bytes_spanned(probe) > kSmallProbeBytes && !labels.empty()) {
    const auto longest =
        std::ranges::max_element(labels, {}, [&](int label) { return extents[label]; });
    const Index extent = extents[*longest];
    // A product of a few rows would show little, so those go only if they must.
    const Index least = bytes_spanned(probe) > kLargestProbeBytes ? kLeastBatch : kKeptMultiple;
    if (extent < 2 * least || !change(*longest, halved(extent))) labels.erase(longest);
  }
  if (bytes_spanned(probe) > kLargestProbeBytes || !has_same_kernels(probe)) return std::nullopt;
  return probe;
}

}  // namespace accy
