#include "tests/families/sort/calls.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace accy::sort {
namespace {

using Bytes = std::vector<std::byte>;

// Puts each run of zeros or of NaNs, the keys that are equal but differ in bits, in one order.
void settle_equal_keys(Bytes& keys, const RowsCall& call) {
  const Index size = bytes_of(call.key);
  std::byte* const data = keys.data();
  const auto kind = [&](Index i) {
    const auto value = load(data + i * size, call.key).as<double>();
    return value == 0 ? 0 : std::isnan(value) ? 1 : call.key == DType::boolean ? 2 : -1;
  };
  const Index count = call.rows * call.length;
  for (Index begin = 0, end = 1; begin < count; begin = end++) {
    if (kind(begin) < 0) continue;
    while (end % call.length != 0 && kind(end) == kind(begin)) ++end;
    std::vector<std::uint64_t> run(end - begin);
    for (Index i = begin; i < end; ++i) std::memcpy(&run[i - begin], data + i * size, size);
    std::ranges::sort(run);
    for (Index i = begin; i < end; ++i) std::memcpy(data + i * size, &run[i - begin], size);
  }
}

// The first element that differs, or -1.
Index first_difference(const Bytes& a, const Bytes& b, DType dtype) {
  if (std::memcmp(a.data(), b.data(), a.size()) == 0) return -1;
  return (std::ranges::mismatch(a, b).in1 - a.begin()) / bytes_of(dtype);
}

}  // namespace

OwnedOp RowsCall::op() const {
  if (form == Form::indices) return Argsort{.descending = descending};
  return Sort{.descending = descending};
}

std::vector<Layout> RowsCall::layouts() const {
  const Layout keys = Layout::row_major(key, {rows, length});
  const Layout values = Layout::row_major(value, {rows, length});
  if (form == Form::values) return {keys, values, keys, values};
  return {keys, form == Form::keys ? keys : values};
}

std::uint64_t bits_of(Scalar number, DType dtype) {
  std::uint64_t bits = 0;
  store(&bits, dtype, number);
  return bits;
}

void expect_sorts(const RowsCall& call, const KeyMaker& make_key, std::string_view prefix) {
  const std::vector<Layout> layouts = call.layouts();
  const std::size_t inputs = layouts.size() / 2;
  SCOPED_TRACE(formatted("{} of {} to {}{}{}", call.op().view().name, layouts[0], layouts.back(),
                         call.descending ? ", descending" : "", call.in_place ? ", in place" : ""));

  std::vector<Bytes> initial;
  std::vector<Buffer> buffers;
  std::vector<Tensor> tensors;
  for (const Layout& layout : layouts) {
    initial.emplace_back(layout.reach().bytes(), std::byte{0xa5});
    buffers.push_back(empty(layout.dtype, layout.shape, test::device()));
    const bool shared = call.in_place && call.form != Form::indices && tensors.size() >= inputs;
    tensors.push_back(shared ? tensors[tensors.size() - inputs] : buffers.back().tensor());
  }
  Random random(call.length);
  const std::size_t key_size = size_of(call.key);
  const std::size_t value_size = size_of(call.value);
  for (Index i = 0; i < call.rows * call.length; ++i) {
    const std::uint64_t bits = make_key(i % call.length, random);
    std::memcpy(initial[0].data() + i * key_size, &bits, key_size);
    if (inputs == 2) std::memcpy(initial[1].data() + i * value_size, &i, value_size);
  }

  std::vector<Bytes> expected = initial;
  std::vector<Tensor> host;
  host.reserve(layouts.size());
  for (const Layout& layout : layouts) host.push_back(layout.at(expected[host.size()].data()));
  reference_sort(call.form, 1, call.descending, host);

  int runs = 0;
  Bytes first_result;
  for (const std::string& kernel : test::fitting_kernels(call.op(), tensors)) {
    if (!kernel.starts_with(prefix)) continue;
    ++runs;
    // Outputs first, since one may be its input.
    for (std::size_t t = layouts.size(); t-- > 0;) {
      copy(layouts[t].at(initial[t].data()), tensors[t]);
    }
    if (call.form == Form::indices) {
      run(Argsort{.descending = call.descending}, tensors, {.kernel = kernel});
    } else {
      run(Sort{.descending = call.descending}, tensors, {.kernel = kernel});
    }
    for (std::size_t t = inputs; t < layouts.size(); ++t) {
      Bytes actual(expected[t].size());
      copy(tensors[t], layouts[t].at(actual.data()));
      if (t == inputs) {
        if (runs == 1) first_result = actual;
        EXPECT_EQ(first_difference(actual, first_result, layouts[t].dtype), -1) << kernel;
      }
      const bool ties_differ = is_floating(call.key) || call.key == DType::boolean;
      if (call.form == Form::keys && ties_differ &&
          first_difference(actual, expected[t], call.key) >= 0) {
        settle_equal_keys(actual, call);
        settle_equal_keys(expected[t], call);
      }
      EXPECT_EQ(first_difference(actual, expected[t], layouts[t].dtype), -1)
          << kernel << ", tensor " << t;
    }
  }
  EXPECT_GT(runs, 0) << "no candidate " << prefix << " fits";
}

}  // namespace accy::sort
