// What selftest and the tuner use of SearchSorted: seeded calls and data, and the reference.
#include <cmath>

#include "families/common/sampling.hpp"
#include "families/search_sorted/problem.hpp"

namespace accy::searching {
namespace {

Sample sample_search(const DeviceInfo& /*device*/, Random& random) {
  const DType dtype = random_type(random);
  const DType x_type = random.chance(0.8) ? dtype : random_type(random);
  Dims sorted{random.chance(0.05) ? 0 : random_size(3000, random)};
  Dims x = random_shape(3, 2000, random);
  if (random.chance(0.4)) {
    const Index rows = random_size(5, random);
    sorted = {rows, sorted[0]};
    x = {rows, random_size(300, random)};
  }
  Layout rows = random_layout(dtype, sorted, Role::Access::write, random);  // never broadcast
  return {SearchSorted{random.chance(0.5)},
          {std::move(rows), random_layout(x_type, x, Role::Access::read, random),
           random_layout(random.pick({DType::i32, DType::i64}), x, Role::Access::write, random)}};
}

// Maps [0, 1) to that many values of a type, in order. Floats end with NaN, and have both zeros.
Scalar key_at(double place, Index distinct, DType dtype, Random& random) {
  const double sign = random.chance(0.5) ? 1 : -1;
  if (is_floating(dtype) && place > 0.98) return std::copysign(NAN, sign);
  if (dtype == DType::boolean) return place >= 0.5;
  const int bits = std::min(8 * int(bytes_of(dtype)), 32);
  const Index count = std::min(distinct, Index{1} << bits);
  const Index key = Index(place * double(count)) - (has_negatives(dtype) ? count / 2 : 0);
  return key == 0 && is_floating(dtype) ? Scalar(sign * 0.0) : Scalar(key);
}

// About half of the queries are found, some of them in runs of equal keys.
void fill(const SearchSorted& /*op*/, std::span<const Tensor> tensors, Random& random) {
  const Tensor& sorted = tensors[0];
  const Tensor& x = tensors[1];
  const std::size_t last = sorted.shape().size() - 1;
  const Index length = sorted.shape()[last];
  for_each_index(sorted.shape(), [&](const Dims& index) {
    const double place = (double(index[last]) + random.unit()) / double(length);
    store_at(sorted, index, key_at(place, length, sorted.dtype(), random));
  });
  generate(x, [&] { return key_at(random.unit(), length + 4, x.dtype(), random); });
}

// In the type of their sum, or as whole numbers if both are.
bool comes_before(Scalar a, Scalar b, DType promoted, bool whole) {
  if (whole) {
    const auto ranked = [](Scalar n) {
      return std::pair(n.as<double>() >= 0, n.as<std::uint64_t>());
    };
    return ranked(a) < ranked(b);
  }
  const auto left = convert(a, promoted).as<double>();
  return !std::isnan(left) && !(left >= convert(b, promoted).as<double>());
}

void reference(const SearchSorted& op, std::span<const Tensor> tensors) {
  const Tensor& out = tensors[2];
  const Layout sorted = Layout::of(tensors[0]);
  const Tensor starts = broadcast_to(row_starts(sorted).at(tensors[0].data()), out.shape());
  const Tensor x = broadcast_to(tensors[1], out.shape());
  const auto before = [&](Scalar a, Scalar b) {
    return comes_before(a, b, promoted_type(sorted.dtype, x.dtype()),
                        !is_floating(sorted.dtype) && !is_floating(x.dtype()));
  };
  const Index step = bytes_of(sorted.dtype, sorted.strides[sorted.rank() - 1]);
  for_each_index(out.shape(), [&](const Dims& index) {
    const Scalar query = load_at(x, index);
    Index low = 0;
    for (Index high = sorted.shape[sorted.rank() - 1]; low < high;) {
      const Index middle = (low + high) / 2;
      const Scalar key = load(element_at(starts, index) + middle * step, sorted.dtype);
      if (op.right ? !before(query, key) : before(key, query)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    store_at(out, index, low);
  });
}

}  // namespace

Testing<SearchSorted> search_sorted_testing() { return {sample_search, fill, reference}; }

}  // namespace accy::searching
