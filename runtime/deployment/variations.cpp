#include "runtime/deployment/variations.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "runtime/call/placement.hpp"
#include "runtime/compile/kernel_library.hpp"
#include "runtime/plan/analysis.hpp"

namespace accy {
namespace {

constexpr Index kLongestShortRow = 17;

// Whether three extents that are alike, in size and alignment, all get different kernels.
bool is_built_in(const Outline& outline, std::size_t label, const DeviceInfo& device) {
  constexpr Index kAlike[] = {101, 103, 105};
  std::vector<Index> extents;
  extents.reserve(outline.labels.size());
  for (const Outline::Label& each : outline.labels) extents.push_back(kAlike[0] * each.multiple);
  std::set<std::string> texts;
  for (const Index extent : kAlike) {
    extents[label] = extent * outline.labels[label].multiple;
    std::optional<Signature> call = outline.at(extents, device);
    if (!call || call->writes_nothing()) return false;
    call->exact_sizes = false;
    const Program program = Analysis(*call, device).predicted_best().lower();
    std::string text;
    for (const Source* source : sources_of(program)) text += source->text;
    if (!texts.insert(std::move(text)).second) return false;
  }
  return true;
}

}  // namespace

Variations::Variations(std::span<const Outline> outlines, const DeviceInfo& device,
                       std::uint64_t seed)
    : recorded_(outlines), device_(device), random_(seed), last_(draw_recorded()) {
  for (std::size_t label = 0; label < last_.extents.size(); ++label) {
    if (is_built_in(last_.outline, label, device)) built_in_.push_back(label);
  }
}

Variations::Draw Variations::draw_recorded() {
  const Outline& outline = recorded_[random_.between(0, std::ssize(recorded_) - 1)];
  return {outline, outline.extents(), Kinship::one_size};
}

Index Variations::draw_extent(const std::vector<Index>& others) {
  const double kind = random_.unit();
  if (kind < 0.02) return 0;
  if (kind < 0.17) return 1;
  if (kind < 0.37) return random_.between(2, kLongestShortRow);
  if (kind < 0.45) return others[random_.between(0, std::ssize(others) - 1)];
  const auto [least_bits, most_bits] = kind < 0.8    ? std::pair(1, 14)
                                       : kind < 0.94 ? std::pair(12, 20)
                                                     : std::pair(14, 33);
  const auto extent = Index(std::exp2(std::lerp(least_bits, most_bits, random_.unit())));
  return random_.chance(0.5) ? extent : round_up(extent, random_.pick<Index>({2, 4, 8, 16, 64}));
}

void Variations::redraw(Draw& draw, std::size_t label) {
  draw.extents[label] = round_up(draw_extent(draw.extents), draw.outline.labels[label].multiple);
}

// Twins view one block of memory, so their axes agree in the order of their strides.
void Variations::tie_twins(Draw& draw) const {
  const Outline& outline = recorded_.front();
  for (std::size_t t = 0; t < outline.labelled; ++t) {
    const int twin = outline.call.operands[t].twin_of;
    if (twin < 0) continue;
    const Outline::Axes& own = outline.tensors[t];
    const Outline::Axes& other = outline.tensors[twin];
    for (std::size_t i = 0; i < std::min(own.size(), other.size()); ++i) {
      if (own[i].label == Outline::kNoLabel || other[i].label == Outline::kNoLabel) continue;
      draw.extents[own[i].label] = draw.extents[other[i].label];
    }
  }
}

void Variations::vary_layout(Outline& outline) {
  for (std::size_t t = 0; t < outline.tensors.size(); ++t) {
    Outline::Axes& axes = outline.tensors[t];
    const Operand& operand = outline.call.operands[t];
    const bool may_broadcast = !outline.call.roles[t].is_output();
    for (std::size_t i = 0; i < axes.size(); ++i) {
      if (i > 0 && axes[i - 1].stride != 0 && random_.chance(0.2)) axes[i].padded ^= true;
      if (may_broadcast && operand.shape[axes[i].number] == 1 && random_.chance(0.3)) {
        axes[i].label = Outline::kNoLabel;
      }
    }
    if (operand.in_place()) outline.tensors[operand.in_place_of] = axes;
  }
}

void Variations::vary_alignment(Signature& call) {
  const double share = random_.pick({0.0, 0.0, 0.5, 1.0});
  for (Operand& operand : call.operands) {
    const Index elements = random_.chance(share) ? random_.between(1, 8) : 0;
    operand.alignment = alignment_class(elements * alignment_of(operand.dtype), operand.dtype,
                                        device_.useful_alignment);
    const int same = std::max(operand.in_place_of, operand.twin_of);
    if (same >= 0) operand.alignment = call.operands[same].alignment;
  }
}

// Short rows often have a kernel for each length, and chance would overlook some.
void Variations::dwell() {
  fruitful_.push_back(last_);
  for (std::size_t label = 0; label < last_.extents.size(); ++label) {
    if (last_.extents[label] > kLongestShortRow) continue;
    for (const Index step : {-2, -1, 1, 2}) {
      if (last_.extents[label] + step < 1) continue;
      Draw& neighbour = neighbours_.emplace_back(last_);
      neighbour.extents[label] += step;
      neighbour.kinship = std::max(last_.kinship, Kinship::sizes);
    }
  }
}

std::optional<Variations::Variation> Variations::next() {
  const auto labels = std::ssize(last_.extents);
  const auto redraw_one = [&] {
    if (labels > 0) redraw(last_, random_.between(0, labels - 1));
  };
  const double kind = random_.unit();
  if (!neighbours_.empty()) {
    last_ = std::move(neighbours_.back());
    neighbours_.pop_back();
  } else if (kind < 0.1) {
    last_ = draw_recorded();
    redraw_one();
  } else if (kind < 0.45 && !fruitful_.empty()) {
    last_ = fruitful_[random_.between(0, std::ssize(fruitful_) - 1)];
    last_.kinship = std::max(last_.kinship, Kinship::sizes);
    redraw_one();
  } else {
    last_ = draw_recorded();
    last_.kinship = random_.chance(0.25) ? Kinship::layout : Kinship::sizes;
    if (last_.kinship == Kinship::layout) vary_layout(last_.outline);
    // With many labels, the sizes would be too large if all were new.
    const double share = random_.pick({0.5, 1.0}) * std::min(1.0, 6.0 / double(labels));
    for (Index label = 0; label < labels; ++label) {
      if (random_.chance(share)) redraw(last_, label);
    }
  }
  if (random_.chance(0.5)) tie_twins(last_);

  const auto is_new = [&](std::size_t label) {
    return last_.extents[label] != last_.outline.labels[label].extent;
  };
  if (std::ranges::any_of(built_in_, is_new))
    last_.kinship = std::max(last_.kinship, Kinship::sizes);

  const bool is_near = last_.kinship == Kinship::one_size;
  const Index skew = is_near || random_.chance(0.5) ? 0 : random_.between(1, 15);
  std::optional<Signature> call = last_.outline.at(last_.extents, device_, skew);
  if (!call || call->writes_nothing()) return std::nullopt;
  // No bundle can have a kernel of its own for each size.
  call->exact_sizes = false;
  if (!is_near) vary_alignment(*call);
  return Variation{std::move(*call), last_.kinship, !is_near && !built_in_.empty()};
}

}  // namespace accy
