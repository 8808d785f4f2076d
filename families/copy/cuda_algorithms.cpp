#include "families/common/cost.hpp"
#include "families/copy/shape.hpp"

namespace accy::copying {
namespace {

constexpr int kBlockThreads = 256;
constexpr Index kSectorBytes = 32;

Geometry grid_of(Index blocks) { return {std::min(blocks, kMaxBlocks), kBlockThreads}; }

// A wave of blocks lasts at least one trip to memory and back, however little each block moves.
double cuda_copy_ns(const Shape& shape, Index blocks, double bytes, double thread_instructions) {
  const DeviceInfo& device = shape.device;
  const Index slots = device.units * resident_blocks(device, kBlockThreads, 0, 32);
  const double issue_cycles =
      waves(blocks, device.units) * kBlockThreads * thread_instructions / 128;
  return roofline_ns(device.launch_ns, traffic_ns(device, bytes, blocks),
                     cycles_ns(device, 1000 * waves(blocks, slots) + issue_cycles));
}

struct CudaPacks {
  bool vector = false;
  Index unroll = 4;

  std::string name() const { return vector ? formatted("vector_x{}", unroll) : "general"; }

  std::string unfit(const Shape& shape) const {
    if (!vector) return "";
    const Axis columns = shape.columns();
    if (columns.out_stride != 1 || (columns.x_stride != 0 && columns.x_stride != 1)) {
      return "needs rows that are contiguous in out, and contiguous or broadcast in x";
    }
    return shape.packs_aligned() ? ""
                                 : formatted("needs rows aligned to {} elements", width(shape));
  }

  Index width(const Shape& shape) const { return vector ? 16 / shape.widest() : 1; }

  Walk packs(const Shape& shape) const {
    Walk walk = shape.walk;
    const int last = walk.rank() - 1;
    walk.strides.emplace_back(std::vector<Index>(walk.rank()))[last] = 1;
    walk.sizes[last] = ceil_div(walk.sizes[last], width(shape));
    for (Dims& strides : walk.strides) strides[last] *= width(shape);
    return walk;
  }
  Index blocks(const Shape& shape) const {
    return ceil_div(packs(shape).count(), kBlockThreads * unroll);
  }

  double predict(const Shape& shape) const {
    const Index per_pack = 12 + 25 * (shape.walk.rank() - 1) + width(shape);
    return cuda_copy_ns(shape, blocks(shape), shape.traffic(kSectorBytes),
                        static_cast<double>(unroll * per_pack));
  }

  Program lower(const Shape& shape) const {
    return {{shape.kernel("copy/kernels/cuda_packs.cu")
                 .constant("kThreads", kBlockThreads)
                 .constant("kUnroll", unroll)
                 .constant("kWidth", width(shape))
                 .flag("kBroadcast", vector && shape.columns().x_stride == 0)
                 .index("columns", shape.columns().size)
                 .walk("packs", packs(shape))
                 .launch(grid_of(blocks(shape)))}};
  }
};

struct CudaTranspose {
  Index tile = 0;

  std::string name() const { return formatted("transpose_{}", tile); }

  std::string unfit(const Shape& shape) const {
    return shape.transposed_axis() ? "" : "needs x and out contiguous along different axes";
  }

  Walk tiles(const Planes& planes) const {
    Walk walk = planes.walk;
    walk.strides.resize(4, std::vector<Index>(walk.rank()));
    const auto append = [&](const Axis& axis, Index row, Index column) {
      walk.sizes.push_back(ceil_div(axis.size, tile));
      const Index strides[] = {axis.x_stride, axis.out_stride, row, column};
      for (int t = 0; t < 4; ++t) walk.strides[t].push_back(strides[t] * tile);
    };
    append(planes.rows, 1, 0);
    append(planes.columns, 0, 1);
    return walk;
  }

  double predict(const Shape& shape) const {
    const auto bytes = static_cast<double>(bytes_of(shape.in_type) + bytes_of(shape.out_type));
    return cuda_copy_ns(shape, tiles(shape.planes(*shape.transposed_axis())).count(),
                        shape.elements() * bytes,
                        80 + 12.0 * static_cast<double>(tile * tile) / kBlockThreads);
  }

  Program lower(const Shape& shape) const {
    const Planes planes = shape.planes(*shape.transposed_axis());
    const Walk walk = tiles(planes);
    return {{shape.kernel("copy/kernels/cuda_transpose.cu")
                 .constant("kThreads", kBlockThreads)
                 .constant("kTile", tile)
                 .index("rows", planes.rows.size)
                 .index("out_row", planes.rows.out_stride)
                 .index("columns", planes.columns.size)
                 .index("x_column", planes.columns.x_stride)
                 .walk("tiles", walk)
                 .launch(grid_of(walk.count()))}};
  }
};

}  // namespace

void offer_cuda_algorithms(Catalog<Shape>& catalog) {
  for (const Index unroll : {1, 4}) catalog.offer(CudaPacks{.vector = true, .unroll = unroll});
  for (const Index tile : {32, 64}) catalog.offer(CudaTranspose{tile});
  catalog.offer(CudaPacks{});
}

}  // namespace accy::copying
