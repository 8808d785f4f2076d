// What selftest and the tuner use of MatmulTopK: seeded calls and data, and the reference.
#include <cmath>
#include <numeric>

#include "families/common/sampling.hpp"
#include "families/matmul/rules.hpp"
#include "families/matmul/topk/problem.hpp"

namespace accy::matmul {
namespace {

// Scores of small whole numbers, which are exact and often tie.
Sample sample_matmul_topk(const DeviceInfo& /*device*/, Random& random) {
  using enum DType;
  constexpr auto kRead = Role::Access::read;
  const bool usual = random.chance(0.6);
  const DType a = usual ? f32 : random.pick({f32, f16, bf16, f64, i8});
  const DType b = usual ? f32 : random.pick({a, f16, q4_0, q8_0});
  const DType out = usual || random.chance(0.7) ? promoted_type(a, b) : random.pick({f16, i32});

  const bool large = random.chance(0.25);  // enough for several small tiles
  Dims batch = large || random.chance(0.6) ? Dims{} : random_shape(2, 6, random);
  const Index m = large ? random.between(2, 140) : random_size(40, random);
  const Index n = large ? random.between(66'000, 80'000) / m : random_size(600, random);
  const Index depth = is_quantized(b) ? 32 : random_size(large ? 12 : 70, random);
  const auto matrices = [&](Index rows, Index columns) {
    Dims shape = random.chance(0.7) ? batch : Dims{};
    shape.push_back(rows);
    shape.push_back(columns);
    return shape;
  };
  std::vector<Layout> layouts{random_layout(a, matrices(m, depth), kRead, random)};
  const Dims b_shape = matrices(depth, n);
  const int along_depth = int(b_shape.size()) - 2;
  layouts.push_back(is_quantized(b) ? random_quantized_layout(b, b_shape, along_depth, random)
                    : random.chance(0.5)
                        ? with_contiguous_rows(Layout::row_major(b, b_shape), along_depth)
                        : random_layout(b, b_shape, kRead, random));

  MatmulTopK op{.k = random_size(std::min<Index>(n, random.chance(0.8) ? 12 : 300), random),
                .smallest = random.chance(0.5)};
  if (random.chance(0.6)) {
    op.epilogue = random.pick({"e0 - 2 * x", "x * e0", "max(x, e0)", "x + e0 * (index(-1) & 3)",
                               "index(-1) == index(-2) ? e0 : x"});
    layouts.push_back(random_layout(out, random.pick({Dims{n}, {m, 1}, {m, n}}), kRead, random));
  }
  Dims shape = result_shape(layouts[0], layouts[1]);
  shape[shape.size() - 1] = op.k;
  for (const DType dtype : {out, random.pick({i32, i64})}) {
    layouts.push_back(random.chance(0.7)
                          ? Layout::row_major(dtype, shape)
                          : random_layout(dtype, shape, Role::Access::write, random));
  }
  return {op, std::move(layouts)};
}

void fill(const MatmulTopK& op, std::span<const Tensor> tensors, Random& random) {
  matmul_testing().fill(product_of(op), tensors.first(tensors.size() - 1), random);
}

double tolerance(const MatmulTopK& op, std::span<const Layout> tensors) {
  return matmul_testing().tolerance(product_of(op), product_layouts(tensors));
}

bool is_less(Scalar a, Scalar b) {
  if (a.kind() == Scalar::Kind::signed_integer) return a.as<std::int64_t>() < b.as<std::int64_t>();
  if (a.kind() == Scalar::Kind::unsigned_integer) {
    return a.as<std::uint64_t>() < b.as<std::uint64_t>();
  }
  return !std::isnan(a.as<double>()) && !(a.as<double>() >= b.as<double>());
}

// The whole product, and a stable sort of each row.
void reference(const MatmulTopK& op, std::span<const Tensor> tensors) {
  const Tensor& values = tensors[tensors.size() - 2];
  if (values.size() == 0) return;
  const Layout layout = Layout::row_major(
      values.dtype(), result_shape(Layout::of(tensors[0]), Layout::of(tensors[1])));
  std::vector<std::byte> memory(layout.reach().bytes());
  std::vector<Tensor> product(tensors.begin(), tensors.end() - 1);
  const Tensor scores = product.back() = layout.at(memory.data());
  matmul_testing().reference(product_of(op), product);

  const int last = layout.rank() - 1;
  std::vector<Scalar> row(layout.shape[last]);
  std::vector<Index> order(row.size());
  for_each_index(values.shape(), [&](const Dims& index) {
    Dims source = index;
    Index& column = source[last];
    if (index[last] == 0) {
      for (; column < std::ssize(row); ++column) row[column] = load_at(scores, source);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, [&](Index a, Index b) {
        return op.smallest ? is_less(row[a], row[b]) : is_less(row[b], row[a]);
      });
    }
    column = order[index[last]];
    store_at(tensors.back(), index, column);
    move_element(scores, source, values, index);
  });
}

}  // namespace

Testing<MatmulTopK> matmul_topk_testing() {
  return {sample_matmul_topk, fill, reference, tolerance};
}

}  // namespace accy::matmul
