// The CPU's candidates: matmul's kernels that pack, on half of c.
#include "families/matmul/catalogs.hpp"
#include "families/matmul/cpu_packing.hpp"
#include "families/matmul/split.hpp"
#include "families/syrk/shape.hpp"

namespace accy::syrk {
namespace {

struct CpuTriangular : matmul::Packed {
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): never called through its base
  std::string name() const { return formatted("triangular_{}x{}", tile.rows, tile.vectors); }
};

struct CpuGram : matmul::PackedDots {
  using PackedDots::PackedDots;
  static std::string name() { return "gram"; }
};

}  // namespace

void offer_cpu_kernels(Catalog<Shape>& catalog) {
  const auto offer = [&]<class Inner>(const Inner& inner) {
    catalog.offer(matmul::Whole<Inner>{inner});
    catalog.offer(matmul::Split<Inner>{inner});
  };
  const DeviceInfo& device = catalog.shape().device;
  offer(CpuTriangular{{matmul::square_tile(device)}});
  offer(CpuGram(device));
  matmul::offer_cpu_last_resort(catalog);
}

}  // namespace accy::syrk
