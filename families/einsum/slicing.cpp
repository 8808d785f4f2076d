// Choosing labels to slice, so that intermediates take less memory.
//
// A greedy search. Each round shortens the slices of one label of the largest temporary: the label
// that frees the most memory for the time that it adds. Extents at least halve, so rounds are few.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "families/einsum/lowering.hpp"

namespace accy::einsum {
namespace {

// Less than this is never sliced unasked. More is, once it is twice the operands and result.
constexpr double kNegligibleBytes = 16 << 20;
// What that may cost, beside the time unsliced. Few machines have more to spare than kScarceBytes.
constexpr double kAcceptedSlowdown = 1.15;
constexpr double kScarceBytes = 0x1p33;
constexpr double kAcceptedSlowdownWhenScarce = 4;
// A limit is beyond reach if meeting it would take both that many times as long, and an hour.
constexpr double kHopelessSlowdown = 100;
constexpr double kHopelessNs = 3600e9;
// Each label with a shorter last slice doubles the steps of its nest.
constexpr int kMostRaggedLabels = 3;
// A round tries as many labels as come to about this many steps.
constexpr Index kStepsTried = 96;
// Within a limit below this, padding between intermediates would count.
constexpr Index kTightLimit = 64 << 10;

double bytes_with(const Emitted& emitted, Labels labels) {
  double bytes = 0;
  for (const Emitted::Buffer& buffer : emitted.buffers) {
    if ((buffer.labels & labels) == labels) bytes += buffer.bytes;
  }
  return bytes;
}

// Those of the largest temporary that has any; first those that most memory has.
Dims promising_labels(const Contraction& contraction, const Emitted& emitted) {
  Emitted::Buffer largest{0, 0};
  for (const Emitted::Buffer& buffer : emitted.buffers) {
    if (buffer.labels != 0 && buffer.bytes > largest.bytes) largest = buffer;
  }
  Dims labels = contraction.out.order(largest.labels);
  std::ranges::stable_sort(labels, {},
                           [&](Index label) { return -bytes_with(emitted, only(int(label))); });
  return labels;
}

// Extents are powers of two, which keeps the slices aligned and their vectors whole.
Recipe shortened(const Contraction& contraction, Recipe recipe, Index label, int halvings) {
  Index& extent = recipe.extents[label];
  extent = std::max<Index>(Index(std::bit_floor(std::uint64_t(extent - 1))) >> (halvings - 1), 1);
  int ragged = 0;
  for (std::size_t i = 0; i < recipe.extents.size(); ++i) {
    if (contraction.sizes[i] % recipe.extents[i] != 0) ++ragged;
  }
  if (ragged > kMostRaggedLabels) extent = std::gcd(extent, contraction.sizes[label]);
  return recipe;
}

// Empty if only scalars are left.
std::optional<Prospect> next_round(const Contraction& contraction, const Prospect& present,
                                   double wanted_bytes, Device::Kind kind) {
  const int halvings = double(present.peak_bytes()) > 8 * wanted_bytes ? 2 : 1;
  const Dims labels = promising_labels(contraction, present.emitted);
  const Index tries = std::max<Index>(kStepsTried / std::ssize(present.recipe.path), 2);
  std::optional<Prospect> best;
  double least_price = 0;
  for (const Index label : std::span(labels).first(std::min(std::ssize(labels), tries))) {
    Recipe recipe = shortened(contraction, present.recipe, label, halvings);
    Emitted emitted = emit_products(contraction, recipe, kind);
    // Of two that add no time, the one that frees more; and of two that free nothing, the quicker.
    const double added = std::max(std::log(emitted.ns / present.emitted.ns), 0.0) + 1e-3;
    const double freed = std::log(bytes_with(present.emitted, 0) / (bytes_with(emitted, 0) + 1));
    const double price = added / std::max(freed, 1e-6);
    if (best && price >= least_price) continue;
    least_price = price;
    best = {std::move(recipe), std::move(emitted)};
  }
  return best;
}

}  // namespace

Prospect sliced(const Contraction& contraction, Prospect whole, Index limit, Device::Kind kind) {
  const double tensors = contraction.tensor_bytes();
  const bool dwarfs = double(whole.peak_bytes()) > std::max(2 * tensors, kNegligibleBytes);
  if (!dwarfs && whole.peak_bytes() <= limit) return whole;
  const double wanted_bytes =
      std::min(double(limit), dwarfs ? std::max(tensors, kNegligibleBytes) : HUGE_VAL);
  const double whole_ns = whole.emitted.ns;

  Prospect present = whole;
  if (limit < kTightLimit) present.recipe.alignment = bytes_of(DType::f64);
  Prospect smallest = std::move(whole);
  while (double(smallest.peak_bytes()) > wanted_bytes) {
    std::optional<Prospect> next = next_round(contraction, present, wanted_bytes, kind);
    if (!next || next->emitted.ns > std::max(kHopelessSlowdown * whole_ns, kHopelessNs)) break;
    const bool scarce = double(smallest.peak_bytes()) > kScarceBytes;
    const double accepted = scarce ? kAcceptedSlowdownWhenScarce : kAcceptedSlowdown;
    if (smallest.peak_bytes() <= limit && next->emitted.ns > accepted * whole_ns) break;
    present = std::move(*next);
    if (present.peak_bytes() < smallest.peak_bytes()) smallest = present;
  }
  return smallest;
}

}  // namespace accy::einsum
