// MatmulTopK in one CPU kernel, which stores no scores: kernels/cpu/topk_search.hpp.
#include <cmath>

#include "families/common/trend.hpp"
#include "families/matmul/cpu/cost.hpp"
#include "families/matmul/cpu/launch.hpp"
#include "families/matmul/topk/problem.hpp"

namespace accy::matmul {
namespace {

// The transpose of the scores: a row of c for each point, and a column for each query.
Shape points_by_queries(const Search& search) {
  const int points = search.operands[1].rank() > 1 ? 1 : 0;
  const Shape shape = search.product(search.operands);
  return shape.a.buffer.operand == points ? shape : transposed(shape);
}

expression::Trend score_trend(const Search& search) {
  return search.epilogue ? expression::trend_of(*search.epilogue, 0) : expression::Trend::rising;
}

struct Fused {
  static constexpr RegisterTile kTile{6, 2};
  static constexpr Index kMostResults = 128;
  static constexpr Index kMostDepth = 4096;  // for which the screen's bound is proved
  static constexpr Index kMostStripRows = 258;
  static constexpr Index kBudgetBytes = Index{60} << 20;

  // A worker takes a block of queries, and shares the points among `ranges` tasks.
  struct Plan {
    Partition cut;
    Index ranges = 1;
  };
  // Where the parts of a worker's workspace start, and those of each range's, after its rankings.
  struct Offsets {
    Index rounded_queries = 0;
    Index first_range = 0;
    Index packed_points = 0;
    Index rounded_points = 0;
    Index dots = 0;
    Index range_words = 0;

    Index words(Index ranges) const { return first_range + ranges * range_words; }
  };

  bool screens;

  std::string name() const { return screens ? "screened" : "fused"; }

  std::string unfit(const Search& search) const {
    if (search.k > kMostResults) return formatted("takes k of up to {}", kMostResults);
    if (search.depth() == 0 || search.depth() > kMostDepth) {
      return formatted("takes an inner size of 1 to {}", kMostDepth);
    }
    const Shape shape = points_by_queries(search);
    if (!is_floating(shape.factor_type()) || !is_floating(shape.c.dtype)) {
      return "takes floating-point products and values";
    }
    if (shape.m() != search.length() || shape.m() > INT32_MAX) return "cannot number these rows";
    if (broadcast_strides(search.values, search.values.shape) !=
        broadcast_strides(search.indices, search.values.shape)) {
      return "needs values and indices of the same strides";
    }
    if (!screens) return "";
    if (shape.device.family != "x86-64" || shape.sum != DType::f32) return "needs x86 and f32 sums";
    if (shape.k() < lanes_of(shape)) return "needs an inner size of at least a vector";
    const bool bounded = score_trend(search) != expression::Trend::unknown;
    return bounded ? "" : "needs an epilogue that only scales and shifts x";
  }

  double predict(const Search& search) const {
    return plan(search, points_by_queries(search)).cut.ns;
  }

  Program lower(const Search& search) const {
    using enum expression::Trend;
    Shape shape = points_by_queries(search);
    // Only the extras are read a vector at a time.
    if (shape.extras.empty()) shape = with_any_steps(std::move(shape));
    const auto [cut, ranges] = plan(search, shape);
    const Offsets offsets = offsets_of(search, shape, cut.columns);
    const expression::Trend trend = screens ? score_trend(search) : unknown;

    const std::string file = formatted("topk_{}.cpp", name());
    KernelBuilder kernel =
        cpu_kernel(unchained(shape),
                   {file, order_of(shape.a), order_of(shape.b), lanes_of(shape), kTile}, cut);
    kernel.flag("kMayPair", false)
        .flag("kPacksA", packs_points(shape))
        .flag("kSmallest", search.smallest)
        .constant("kTrend", trend == rising    ? 1
                            : trend == falling ? -1
                                               : 0)
        .constant("kMostStripRows", kMostStripRows)
        .pointer("indices", "void", search.indices_buffer())
        .index("index_bytes", bytes_of(search.indices.dtype))
        .index("results", search.k)
        .index("ranges", ranges)
        .index("strip_rows", strip_rows(search, shape))
        .index("packed_stride", packed_stride(shape, shape.k()))
        .index("rounded_stride", rounded_stride(shape))
        .index("rounded_queries", offsets.rounded_queries)
        .index("first_range", offsets.first_range)
        .index("packed_points", offsets.packed_points)
        .index("rounded_points", offsets.rounded_points)
        .index("dots", offsets.dots)
        .index("range_words", offsets.range_words);
    Program program;
    add_workspace(kernel, program, shape, cut, offsets.words(ranges));
    program.steps.emplace_back(kernel.launch());
    return program;
  }

  static Index panel_columns(const Shape& shape) { return kTile.vectors * lanes_of(shape); }
  static bool packs_points(const Shape& shape) {
    return !is_native(shape, shape.a) || order_of(shape.a) != Order::along_depth;
  }
  // The words of a rounded vector: its pairs, and its unit.
  static Index rounded_stride(const Shape& shape) {
    return round_up(ceil_div(shape.k(), 2) + 1, 4);
  }

  // What a strip is read as takes under half of L2.
  Index strip_rows(const Search& search, const Shape& shape) const {
    const Index row_bytes = shape.k() * (screens ? 2 : shape.sum_bytes());
    const Index rows = std::max(shape.device.cpu.l2_bytes * 3 / 8 / row_bytes, search.k);
    return std::min(round_up(rows, kTile.rows), kMostStripRows);
  }

  Offsets offsets_of(const Search& search, const Shape& shape, Index queries) const {
    const Index lanes = lanes_of(shape);
    const Index rows = round_up(strip_rows(search, shape), lanes);
    queries = round_up(queries, panel_columns(shape));
    const auto after = [](Index start, Index words) {
      return round_up(start + words, kCacheLineBytes);
    };
    Offsets at;
    at.rounded_queries = after(0, queries * (round_up(shape.k(), lanes) + 1));
    at.first_range = after(at.rounded_queries, screens ? queries * rounded_stride(shape) : 0);
    at.packed_points = after(0, 2 * queries * search.k);
    at.rounded_points =
        after(at.packed_points, packs_points(shape) ? rows * packed_stride(shape, shape.k()) : 0);
    at.dots = after(at.rounded_points, screens ? rows * rounded_stride(shape) : 0);
    at.range_words = after(at.dots, rows * panel_columns(shape));
    return at;
  }

  // To search that many points, in no particular order, for that many queries.
  double search_cycles(const Search& search, const Shape& shape, Index points,
                       Index queries) const {
    constexpr double kRoundingCycles = 3;    // for a vector of a point
    constexpr double kPointCycles = 20;      // for its norm
    constexpr double kBoundCycles = 1.5;     // for a vector of scores, beside the epilogue
    constexpr double kOfferCycles = 3;       // likewise
    constexpr double kInsertionCycles = 30;  // with its mispredicted branches
    constexpr double kRankCycles = 2;        // for each of the k results that it may move
    const DeviceInfo& device = shape.device;
    const Index lanes = lanes_of(shape);
    const auto k = double(search.k);
    // Of the points, those that enter the best k of one of that many queries.
    const auto entering = [&](Index among) {
      const double first = std::min(k * double(among), double(points));
      return first * (1 + std::log(double(points) / first));
    };
    const double step = fma_cycles(shape) + rates::packed_load_cycles(device) / 2;
    const double tile = rates::packed_tile_cycles(device) / double(kTile.rows * kTile.vectors);
    const double epilogue = rates::finish_instruction_cycles(device) * (shape.finish_cost() - 1);
    const double exact = double(shape.k()) * step + tile + kOfferCycles + epilogue;
    const double screen = double(shape.k()) * step / 2 + tile / 2 + kBoundCycles + epilogue / 2;
    const Index strip = std::min(strip_rows(search, shape), points);
    // The first strip has the greater part of those, and its own limit spares most of them.
    const double spared = std::max(0.0, double(strip) - k * double(panel_columns(shape)));
    const double survivors =
        std::max(entering(panel_columns(shape)) - spared / 2, k * double(kTile.rows));
    const double sums =
        screens ? double(points) * screen + survivors * exact : double(points) * exact;
    const double vector = sums + entering(lanes) * (kInsertionCycles + kRankCycles * k);

    const double rounding = kPointCycles + kRoundingCycles * waves(shape.k(), lanes);
    const double packing = packs_points(shape) ? pack_cycles(shape, shape.a, points, shape.k(),
                                                             Order::along_depth, lanes)
                                               : 0;
    const Index vectors = round_up(queries, panel_columns(shape)) / lanes;
    return double(vectors) * vector + packing + (screens ? double(points) * rounding : 0) +
           fetch_cycles(shape, shape.a, points * shape.k());
  }

  Plan plan(const Search& search, const Shape& shape) const {
    constexpr Index kMostBlockBytes = Index{4} << 20;
    constexpr Index kClaimsEach = 32;
    const DeviceInfo& device = shape.device;
    const Index width = panel_columns(shape);
    // A block of queries repays the reading of every point. If those are few, it can stay in L2.
    const Index query_bytes = (3 * shape.k() / 2 + 2 * search.k) * shape.sum_bytes();
    const Index room = shape.m() <= kMostStripRows ? device.cpu.l2_bytes / 4 : kMostBlockBytes;
    const Index widest = std::clamp<Index>(room / query_bytes, 8 * width, 1024);

    Plan best{{.ns = HUGE_VAL}};
    const auto consider = [&](Index workers, Index ranges) {
      const Index across = ceil_div(
          round_up(shape.batches() * ceil_div(shape.n(), widest), workers), shape.batches());
      Partition cut{.rows = shape.m(), .columns = round_up(ceil_div(shape.n(), across), width)};
      cut.blocks = shape.batches() * ceil_div(shape.n(), cut.columns);
      cut.workers = std::min(workers, cut.blocks);
      cut.claim = ceil_div(cut.blocks, cut.workers * kClaimsEach);
      const Index words = offsets_of(search, shape, cut.columns).words(ranges);
      const bool fits = cut.workers * words * shape.sum_bytes() <= kBudgetBytes;
      if (workers * ranges > 1 && (!fits || shape.m() / ranges < search.k)) return;
      const double queries =
          pack_cycles(shape, shape.b, cut.columns, shape.k(), Order::along_outer, lanes_of(shape)) +
          rates::topk_take_result_cycles(device) * double(cut.columns * search.k * ranges);
      const double block = queries + search_cycles(search, shape, shape.m() / ranges, cut.columns);
      const Index threads = cut.workers * ranges;
      cut.ns = startup_ns(device, threads) * (1 + std::log2(double(threads))) +
               cycles_ns(device, waves(cut.blocks, cut.workers) * block);
      if (cut.ns < best.cut.ns) best = {cut, ranges};
    };
    for (Index fewer = 0; fewer < device.units; fewer = std::max<Index>(2 * fewer, 1)) {
      const Index threads = std::clamp<Index>(2 * fewer, 1, device.units);
      for (Index ranges = 1; ranges < threads; ranges *= 2) consider(threads / ranges, ranges);
      consider(1, threads);
    }
    return best;
  }
};

}  // namespace

void offer_fused(Catalog<Search>& catalog) {
  for (const bool screens : {true, false}) catalog.offer(Fused{screens});
}

}  // namespace accy::matmul
