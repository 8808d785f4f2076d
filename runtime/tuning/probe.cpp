#include "runtime/tuning/probe.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "runtime/compile/kernel_library.hpp"
#include "runtime/tuning/trial.hpp"
#include "support/math.hpp"

namespace accy {
namespace {

// Of all of a probe's tensors.
constexpr Index kSmallProbeBytes = Index{512} << 10;
constexpr Index kLargestProbeBytes = Index{16} << 20;
// Kernels are specialised on alignment, so extents and strides keep their remainders by this.
constexpr Index kKeptMultiple = 16;
constexpr Index kWholeTile = 256;
constexpr Index kLeastBatch = 2;

Index bytes_spanned(const Signature& signature) {
  Index bytes = 0;
  for (const Operand& operand : signature.operands) bytes += operand.reach().bytes();
  return bytes;
}

// The axes keep their order and direction in memory. Those that had a gap keep a small one.
Dims strides_for(const Dims& shape, const Layout& old) {
  std::multimap<Index, int> axes;
  for (int axis = 0; axis < old.rank(); ++axis) {
    const Index stride = std::abs(old.strides[axis]);
    if (stride != 0 && old.shape[axis] > 1) axes.emplace(stride, axis);
  }
  Dims strides = old.strides;
  Index old_span = 1;
  Index span = 1;
  for (const auto& [old_stride, axis] : axes) {
    Index stride = span;
    if (old_stride != old_span) stride += 1 + ((old_stride - span - 1) & (kKeptMultiple - 1));
    strides[axis] = old.strides[axis] < 0 ? -stride : stride;
    old_span = old_stride * old.shape[axis];
    span = stride * shape[axis];
  }
  return strides;
}

struct Place {
  std::size_t operand;
  int axis;
};
// Axes that can change only together, such as a product's two of depth k.
using Label = std::vector<Place>;

Index extent_of(const Label& label, const Signature& call) {
  return call.operands[label.front().operand].shape[label.front().axis];
}

bool is_batch(const Label& label, const Signature& call) {
  return std::ranges::any_of(label, [&](const Place& place) {
    return place.axis < call.operands[place.operand].rank() - 2;
  });
}

Signature resized(const Signature& call, const Label& label, Index extent) {
  Signature result = call;
  for (Operand& operand : result.operands) operand.twin_of = -1;
  for (const auto& [operand, axis] : label) result.operands[operand].shape[axis] = extent;
  for (const auto& [operand, axis] : label) {
    result.operands[operand].strides =
        strides_for(result.operands[operand].shape, call.operands[operand]);
  }
  return result;
}

bool is_valid(const Signature& call) try {
  call.family->check(call.op.view(), call.layouts());
  return true;
} catch (const Error&) {
  return false;
}

// The least sets of equally long axes that the family lets change. A set's subsets come before it.
std::vector<Label> labels_of(const Signature& call) {
  constexpr std::size_t kMostSearchedAxes = 10;
  std::map<Index, Label> by_extent;
  for (std::size_t operand = 0; operand < call.operands.size(); ++operand) {
    const Dims& shape = call.operands[operand].shape;
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis] > 1) by_extent[shape[axis]].push_back({operand, axis});
    }
  }
  std::vector<Label> labels;
  for (const auto& [extent, places] : by_extent) {
    if (places.size() > kMostSearchedAxes) {
      labels.push_back(places);
      continue;
    }
    for (unsigned set = 1, taken = 0; set < 1U << places.size(); ++set) {
      if ((set & taken) != 0) continue;
      Label label;
      for (std::size_t i = 0; i < places.size(); ++i) {
        if ((set >> i & 1) != 0) label.push_back(places[i]);
      }
      if (!is_valid(resized(call, label, extent + 1))) continue;
      labels.push_back(std::move(label));
      taken |= set;
    }
  }
  return labels;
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
  const std::vector<Label> labels = labels_of(probe);
  const auto change = [&](const Label& label, Index extent) {
    if (extent == extent_of(label, probe)) return false;
    Signature other = resized(probe, label, extent);
    if (!has_same_kernels(other)) return false;
    probe = std::move(other);
    return true;
  };

  // The verdict holds for all sizes, so short axes grow to fill a tile. That also lets long ones
  // shrink where a kernel takes no small operands.
  for (bool changed = true; std::exchange(changed, false);) {
    for (const Label& label : labels) {
      const Index least = is_batch(label, probe) ? kLeastBatch : kWholeTile;
      changed |= change(label, towards(least, extent_of(label, probe)));
    }
  }
  for (std::vector<Label> left = labels;
       bytes_spanned(probe) > kSmallProbeBytes && !left.empty();) {
    const auto longest = std::ranges::max_element(
        left, {}, [&](const Label& label) { return extent_of(label, probe); });
    const Index extent = extent_of(*longest, probe);
    // A product of a few rows would show little, so those go only if they must.
    const Index least = bytes_spanned(probe) > kLargestProbeBytes ? kLeastBatch : kKeptMultiple;
    if (extent < 2 * least || !change(*longest, halved(extent))) left.erase(longest);
  }
  if (bytes_spanned(probe) > kLargestProbeBytes || !has_same_kernels(probe)) return std::nullopt;
  return probe;
}

}  // namespace accy
