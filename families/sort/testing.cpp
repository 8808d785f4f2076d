// What selftest and the tuner use of these ops: seeded calls and data, and references.
#include <algorithm>
#include <cmath>
#include <complex>
#include <cstring>
#include <limits>
#include <numeric>

#include "families/common/sampling.hpp"
#include "families/sort/problem.hpp"

namespace accy::sort {
namespace {

bool comes_before(Scalar a, Scalar b) {
  if (a.kind() == Scalar::Kind::signed_integer) return a.as<std::int64_t>() < b.as<std::int64_t>();
  if (a.kind() == Scalar::Kind::unsigned_integer) {
    return a.as<std::uint64_t>() < b.as<std::uint64_t>();
  }
  const auto x = a.as<double>();
  const auto y = b.as<double>();
  return std::isnan(y) ? !std::isnan(x) : x < y;
}

Scalar random_element(DType dtype, Random& random) {
  if (dtype == DType::boolean) return random.chance(0.5);
  const auto real = [&] { return 2000 * random.unit() - 1000; };
  if (is_complex(dtype)) return std::complex{real(), real()};
  if (is_floating(dtype)) return real();
  return random.bits();
}

Scalar special_key(DType dtype, Random& random) {
  if (is_floating(dtype)) {
    using Limits = std::numeric_limits<double>;
    const double magnitude =
        random.pick({0.0, 1.0, 1e-7, 1e-40, 1e-310, Limits::infinity(), Limits::quiet_NaN()});
    return random.chance(0.5) ? magnitude : -magnitude;
  }
  // Next to either end of the signed or the unsigned range.
  const std::uint64_t top_bit = std::uint64_t{1} << (8 * size_of(dtype) - 1);
  return (random.chance(0.5) ? top_bit : 0) - random.between(0, 1);
}

Index random_length(Index most, const DeviceInfo& device, Random& random) {
  // A CUDA kernel's last unrolled steps run only on a row that nearly fills its tile.
  if (device.is_cuda() && random.chance(0.3)) {
    const Index tile = random.pick({64, 256, 1024, 2048, 2048, 8192, 8192});
    return tile - random.between(0, tile / 32);
  }
  return random.chance(0.3) ? random.between(2048, most) : random_size(most, random);
}

// The layouts of a random call of that form, and its axis.
struct SampledCall {
  std::vector<Layout> layouts;
  Index axis = -1;
};
SampledCall sample_call(Form form, const DeviceInfo& device, Random& random) {
  const Index most = device.is_cuda() ? 30'000 : 100'000;
  const Index length = random_length(most, device, random);
  const Dims others = random_shape(2, std::min<Index>(most / length, 300), random);
  const Index axis =
      random.chance(0.7) ? std::ssize(others) : random.between(0, std::ssize(others));
  Dims shape = others;
  shape.push_back(length);
  std::rotate(shape.begin() + axis, shape.end() - 1, shape.end());

  std::vector<DType> types{random_type(random)};
  if (form == Form::values) types.push_back(random_types(1, random).first);
  SampledCall call{.layouts = {}, .axis = random.chance(0.5) ? axis : axis - std::ssize(shape)};
  for (const DType dtype : types) {
    call.layouts.push_back(random_layout(dtype, shape, Role::Access::read, random));
  }
  for (DType dtype : types) {
    if (random.chance(0.1))
      dtype = is_complex(dtype) ? random_complex_type(random) : random_type(random);
    if (form == Form::indices) dtype = random.pick({DType::i32, DType::i64});
    call.layouts.push_back(random_layout(dtype, shape, Role::Access::write, random));
  }
  return call;
}

// Mostly uniform keys, with some repeats and every special value.
void fill_keys(const Tensor& keys, Random& random) {
  const DType dtype = keys.dtype();
  Scalar repeated = random_element(dtype, random);
  generate(keys, [&] {
    const std::uint64_t draw = random.bits() % 64;
    if (draw == 0) return special_key(dtype, random);
    if (draw <= 2) return repeated;
    const Scalar key = random_element(dtype, random);
    if (draw == 3) repeated = key;
    return key;
  });
}

template <class Op>
Sample sample_rows(const DeviceInfo& device, Random& random) {
  SampledCall call = sample_call(form_of<Op>(random.pick({2, 4})), device, random);
  return {Op{.axis = call.axis, .descending = random.chance(0.5)}, std::move(call.layouts)};
}

template <class Op>
void fill_rows(const Op& /*op*/, std::span<const Tensor> tensors, Random& random) {
  fill_keys(tensors[0], random);
  if (form_of<Op>(tensors.size()) != Form::values) return;
  generate(tensors[1], [&] { return random_element(tensors[1].dtype(), random); });
}

template <class Op>
void reference_rows(const Op& fields, std::span<const Tensor> tensors) {
  const int axis = normalize_axis(fields.axis, Layout::of(tensors[0]), "keys");
  reference_sort(form_of<Op>(tensors.size()), axis, fields.descending, tensors);
}

Sample sample_topk(const DeviceInfo& device, Random& random) {
  const SampledCall call = sample_call(Form::indices, device, random);
  const Layout& x = call.layouts[0];
  Dims shape = x.shape;
  Index& length = shape[normalize_axis(call.axis, x, "x")];
  const Index most = random.chance(0.7) ? std::min<Index>(length, 128) : length;
  const TopK op{.k = random_size(most, random), .axis = call.axis, .smallest = random.chance(0.5)};
  length = op.k;
  const auto output = [&](DType dtype) {
    return random_layout(dtype, shape, Role::Access::write, random);
  };
  return {op,
          {x, output(random.chance(0.1) ? random_type(random) : x.dtype),
           output(call.layouts[1].dtype)}};
}

void fill(const TopK& /*op*/, std::span<const Tensor> tensors, Random& random) {
  fill_keys(tensors[0], random);
}

void reference(const TopK& topk, std::span<const Tensor> tensors) {
  const Tensor& x = tensors[0];
  const Tensor& values = tensors[1];
  const int axis = normalize_axis(topk.axis, Layout::of(x), "x");
  std::vector<std::int64_t> positions(x.size());
  const Tensor sorting[] = {x, view(positions.data(), x.shape())};
  reference_sort(Form::indices, axis, !topk.smallest, sorting);

  for_each_index(values.shape(), [&](const Dims& index) {
    Dims source = index;
    source[axis] = load(element_at(sorting[1], index), DType::i64).as<Index>();
    store_at(tensors[2], index, source[axis]);
    move_element(x, source, values, index);
  });
}

}  // namespace

void reference_sort(Form form, int axis, bool descending, std::span<const Tensor> tensors) {
  const Tensor& keys = tensors[0];
  const Index length = keys.shape()[axis];
  std::vector<Scalar> row(length);
  std::vector<Index> order(length);
  Dims row_starts = keys.shape();
  row_starts[axis] = std::min<Index>(length, 1);

  for_each_index(row_starts, [&](const Dims& start) {
    const auto at = [&](const Tensor& tensor, Index position) {
      return element_at(tensor, start) +
             position * tensor.strides()[axis] * bytes_of(tensor.dtype());
    };
    for (Index i = 0; i < length; ++i) row[i] = load(at(keys, i), keys.dtype());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](Index a, Index b) {
      return descending ? comes_before(row[b], row[a]) : comes_before(row[a], row[b]);
    });

    const std::size_t inputs = tensors.size() / 2;
    for (std::size_t input = 0; input < inputs; ++input) {
      const Tensor& from = tensors[input];
      const Tensor& to = tensors[inputs + input];
      for (Index i = 0; i < length; ++i) {
        if (form == Form::indices) {
          store(at(to, i), to.dtype(), order[i]);
        } else if (from.dtype() == to.dtype()) {
          std::memcpy(at(to, i), at(from, order[i]), size_of(to.dtype()));
        } else {
          store(at(to, i), to.dtype(), load(at(from, order[i]), from.dtype()));
        }
      }
    }
  });
}

Testing<Sort> sort_testing() { return {sample_rows<Sort>, fill_rows<Sort>, reference_rows<Sort>}; }
Testing<Argsort> argsort_testing() {
  return {sample_rows<Argsort>, fill_rows<Argsort>, reference_rows<Argsort>};
}
Testing<TopK> topk_testing() { return {sample_topk, fill, reference}; }

}  // namespace accy::sort
