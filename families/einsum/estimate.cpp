#include "families/einsum/estimate.hpp"

#include <algorithm>
#include <cstdlib>

namespace accy::einsum {
namespace {

// Shorter rows are transposed an element at a time.
constexpr Index kShortestTransposed = 8;

bool is_unit(const Run& run, const View& view) { return run.stride_in(view) == 1; }

// Those that can be best: the longest, and those along which a view is contiguous.
std::vector<Run> promising(std::vector<Run> runs, const View& factor, const View& c) {
  if (runs.empty()) return {Run{}};
  const Labels longest = std::ranges::max_element(runs, {}, &Run::size)->labels;
  std::erase_if(runs, [&](const Run& run) {
    return run.labels != longest && !is_unit(run, factor) && !is_unit(run, c);
  });
  return runs;
}

}  // namespace

Estimator::Estimator(const Contraction& contraction, Device::Kind kind)
    : contraction_(contraction),
      // One Zen 3 core; and a GPU of 1 TB/s and 20 TFLOP/s.
      rates_(kind == Device::Kind::cpu ? Rates{.launch = 20,
                                               .matrix = 15,
                                               .row = 2,
                                               .multiply_add = 0.024,
                                               .contiguous = 0.08,
                                               .transposed = 0.2,
                                               .scattered = 0.8,
                                               .vector = 8}
                                       : Rates{.launch = 3000,
                                               .matrix = 1,
                                               .row = 0.01,
                                               .multiply_add = 1e-4,
                                               .contiguous = 0.004,
                                               .transposed = 0.005,
                                               .scattered = 0.03,
                                               .vector = 32}) {
  const double width = double(std::max<Index>(bytes_of(contraction.accumulator), 4)) / 4;
  for (double* rate : {&rates_.multiply_add, &rates_.contiguous, &rates_.transposed}) {
    *rate *= width;
  }
  if (is_complex(contraction.accumulator)) {
    // Four real multiplies in all, and half as many numbers in a vector.
    rates_.multiply_add *= 2;
    rates_.vector /= 2;
  }
}

std::optional<Run> Estimator::depth(const View& a, const View& b, Labels kept) const {
  const std::vector<Run> runs = contraction_.runs(a.labels & b.labels & ~kept, a, b);
  return runs.size() == 1 ? std::optional(runs[0]) : std::nullopt;
}

double Estimator::matrix_ns(const View& a, const View& b, const View& c,
                            const Folding& folding) const {
  const Run& k = folding.k;
  const auto depth = double(k.size);
  // With vectors along `wide`, whose factor is packed first unless it is contiguous that way.
  const auto in_tiles = [&](const Run& tall, const View& left, const Run& wide, const View& right) {
    const auto rows = double(tall.size);
    const auto columns = double(wide.size);
    const bool turns = is_unit(k, right) && std::min(k.size, wide.size) >= kShortestTransposed;
    const double read_left =
        is_unit(k, left) || is_unit(tall, left) ? rates_.contiguous : rates_.scattered;
    const double read_right = is_unit(wide, right) ? rates_.contiguous
                              : turns              ? rates_.transposed
                                                   : rates_.scattered;
    const double write = is_unit(wide, c) ? rates_.contiguous : rates_.scattered;
    return rows * depth * double(round_up(wide.size, rates_.vector)) * rates_.multiply_add +
           depth * (rows * read_left + columns * read_right) + rows * columns * write;
  };
  const double tiled =
      std::min(in_tiles(folding.m, a, folding.n, b), in_tiles(folding.n, b, folding.m, a));
  if (!is_unit(k, a) || !is_unit(k, b)) return tiled;

  constexpr double kDotSlowdown = 1.5;  // beside a tile, which loads less for each multiply
  const double dot = kDotSlowdown * double(round_up(k.size, rates_.vector)) * rates_.multiply_add;
  return std::min(tiled, double(folding.m.size) * double(folding.n.size) * (dot + rates_.row) +
                             double(folding.m.size + folding.n.size) * depth * rates_.contiguous);
}

Folding Estimator::fold(const View& a, const View& b, const View& c, const Run& k) const {
  const double elements = contraction_.network.size(c.labels);
  const std::vector<Run> columns = promising(contraction_.runs(b.labels & ~a.labels, b, c), b, c);
  Folding best{.ns = HUGE_VAL};
  for (const Run& m : promising(contraction_.runs(a.labels & ~b.labels, a, c), a, c)) {
    for (const Run& n : columns) {
      Folding folding{m, n, k};
      const double batches = elements / double(m.size * n.size);
      folding.ns = rates_.launch + batches * (rates_.matrix + matrix_ns(a, b, c, folding));
      if (folding.ns < best.ns) best = folding;
    }
  }
  return best;
}

double Estimator::sweep_ns(const View& widest, std::initializer_list<const View*> others) const {
  if (widest.labels == 0) return rates_.launch;
  Run row{.size = kMaxBytes};
  for (const View* other : others) {
    const Run shared = contraction_.runs(widest.labels, widest, *other)[0];
    if (shared.size < row.size) row = shared;
  }
  const auto element_ns = [&](const View& view) {
    if (std::abs(row.stride_in(view)) <= 1) return rates_.contiguous;
    const bool turns = row.size >= kShortestTransposed && std::ranges::count(view.strides, 1) > 0;
    return turns ? 2 * rates_.transposed : rates_.scattered;
  };
  double each = element_ns(widest) + rates_.row / double(row.size);
  for (const View* other : others) each += element_ns(*other);
  return rates_.launch + contraction_.network.size(widest.labels) * each;
}

double Estimator::transfer_ns(const View& from, const View& to) const {
  return from.labels == to.labels ? sweep_ns(to, {&from}) : sweep_ns(from, {&to});
}

double Estimator::arithmetic_ns(double flops) const { return flops / 2 * rates_.multiply_add; }

}  // namespace accy::einsum
