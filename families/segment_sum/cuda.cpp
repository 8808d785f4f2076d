// CUDA's candidates. Their models count the instructions that a thread spends.
#include "families/common/cuda_effort.hpp"
#include "families/segment_sum/problem.hpp"

namespace accy::segments {
namespace {

struct CudaTeams {
  static constexpr Index kLoadsInFlight = 4;

  Index team = 1;  // threads for each segment

  std::string name() const { return team == 1 ? "thread" : team == 32 ? "warp" : "block"; }

  // Whether threads may take rows in turn. Otherwise another kernel keeps their order.
  static bool commutes(const Shape& shape) {
    return shape.combiner.commutative() && !is_complex(shape.accumulator());
  }

  std::string unfit(const Shape& shape) const {
    if (team == 1 || commutes(shape)) return "";
    return std::string(team > kWarpThreads ? "needs a real sum, min or max, or an integer product"
                                           : shape.in_order);
  }

  // The team's lanes that take neighbouring columns; the others take neighbouring rows. It decides
  // the last bits, so alignment has no say in it.
  Index across(const Shape& shape) const {
    if (team == 1 || !commutes(shape) || !shape.has_contiguous_columns()) return 1;
    return team > 32 && shape.width() >= 64 ? 32 : 4;
  }
  bool packs_along(const Shape& shape) const {
    return team > 1 && !shape.has_contiguous_columns() && shape.has_contiguous_segments();
  }
  // At most 32 bytes of sums in a thread.
  Index width(const Shape& shape) const {
    if (!commutes(shape)) return 1;
    const Index most = std::min(16 / bytes_of(shape.x.dtype), 32 / bytes_of(shape.accumulator()));
    const bool whole = shape.has_contiguous_columns() && shape.width() % most == 0;
    return packs_along(shape) || (whole && shape.aligned()) ? most : 1;
  }
  Walk packs(const Shape& shape) const {
    Walk walk = shape.columns.in_packs(packs_along(shape) ? 1 : width(shape));
    walk.strides.pop_back();
    return walk;
  }

  CudaEffort effort(const Shape& shape) const {
    const Index rows_at_once = team / across(shape) * (packs_along(shape) ? width(shape) : 1);
    const double rounds = waves(shape.mean_length(), rows_at_once * kLoadsInFlight);
    const Index teams = shape.segments() * ceil_div(packs(shape).count(), across(shape));
    const auto lanes = double(width(shape));
    const Index step = shape.has_contiguous_columns() ? 1 : shape.x.strides[0];
    // A thread alone in its segment is not coalesced with its neighbours.
    const bool scattered = team == 1 && shape.columns.count() == 1 && shape.mean_length() > 8;
    return {.blocks = ceil_div(teams * team, CudaEffort::kThreads),
            .bytes = shape.traffic(step, kCudaSectorBytes) * (scattered ? 2 : 1),
            .instructions =
                50 + rounds * kLoadsInFlight * (6 + 2 * lanes) + (team > 1 ? 12 * lanes : 0),
            .round_trips = 1 + rounds};
  }
  double predict(const Shape& shape) const { return effort(shape).ns(shape.device); }

  Program lower(const Shape& shape) const {
    return {{shape
                 .kernel(commutes(shape) ? "segment_sum/kernels/cuda_teams.cu"
                                         : "segment_sum/kernels/cuda_in_order.cu")
                 .constant("kThreads", CudaEffort::kThreads)
                 .constant("kTeam", team)
                 .constant("kAcross", across(shape))
                 .constant("kWidth", width(shape))
                 .constant("kUnroll", kLoadsInFlight)
                 .flag("kAlong", packs_along(shape))
                 .flag("kAligned", width(shape) == 1 || shape.aligned())
                 .index("offsets_step", shape.offsets.strides[0])
                 .padded_walk("packs", packs(shape))
                 .host()
                 .launch(effort(shape).geometry())}};
  }
};

}  // namespace

void offer_cuda_algorithms(Catalog<Shape>& catalog) {
  for (const Index team : {CudaEffort::kThreads, 32, 1}) catalog.offer(CudaTeams{team});
}

}  // namespace accy::segments
