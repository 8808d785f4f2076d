#include "runtime/checking/probe.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "runtime/kernel_library.hpp"
#include "runtime/trial.hpp"

namespace accy {
namespace {

// Of all of a probe's tensors.
constexpr Index kSmallProbeBytes = Index{512} << 10;
constexpr Index kLargestProbeBytes = Index{16} << 20;
// Kernels are specialised on alignment, so extents and strides keep their remainders by this.
constexpr Index kKeptMultiple = 16;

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

// Every axis of that extent, so that shapes still agree.
Signature with_extent_halved(Signature signature, Index extent) {
  const Index kept = extent >= 2 * kKeptMultiple ? kKeptMultiple : 1;
  const Index half = extent - extent / 2 / kept * kept;
  for (Operand& operand : signature.operands) {
    Dims shape = operand.shape;
    std::ranges::replace(shape, extent, half);
    operand.strides = strides_for(shape, operand);
    operand.shape = shape;
  }
  return signature;
}

std::vector<std::string> kernels_of(const Candidate& candidate) {
  const Program program = candidate.lower();
  std::vector<std::string> texts;
  for (const Source* source : sources_of(program)) texts.push_back(source->text);
  return texts;
}

}  // namespace

DeviceInfo probe_device(DeviceInfo device) {
  device.units = 1;
  return device;
}

std::optional<Signature> probe_for(const Analysis& analysis, const Candidate& candidate) {
  const std::vector<std::string> wanted = kernels_of(candidate);
  const DeviceInfo device = probe_device(analysis.device());
  const auto has_same_kernels = [&](const Signature& call) {
    const Analysis other(call, device);
    const Candidate& same = *other.find(candidate.name);
    return same.unfit.empty() && kernels_of(same) == wanted;
  };

  Signature probe = private_signature(analysis);
  std::set<Index> settled{0, 1, 2};
  while (bytes_spanned(probe) > kSmallProbeBytes) {
    Index longest = 0;
    for (const Operand& operand : probe.operands) {
      for (const Index extent : operand.shape) {
        if (!settled.contains(extent)) longest = std::max(longest, extent);
      }
    }
    if (longest == 0) break;
    if (Signature smaller = with_extent_halved(probe, longest); has_same_kernels(smaller)) {
      probe = std::move(smaller);
    } else {
      settled.insert(longest);
    }
  }
  if (bytes_spanned(probe) > kLargestProbeBytes || !has_same_kernels(probe)) return std::nullopt;
  return probe;
}

}  // namespace accy
