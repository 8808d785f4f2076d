#include "tests/stress/sample_call.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "accy/buffer.hpp"

namespace accy::test {
namespace {

// Of several draws, one that has work for several tiles, and is still quick under the sanitizer.
Sample draw_small(const Family& family, const DeviceInfo& device, Random& random) {
  const auto distance = [](const Sample& sample) -> double {
    constexpr double kWantedBytes = 8192;
    Index bytes = 0;
    for (const Layout& layout : sample.layouts) {
      if (layout.size() == 0) return INFINITY;
      bytes += std::max(layout.reach().bytes(), layout.size());
    }
    return std::abs(std::log(bytes / kWantedBytes));
  };
  std::vector<Sample> draws(16);
  std::ranges::generate(draws, [&] { return family.sample(device, random); });
  return std::ranges::min(draws, {}, distance);
}

Tensor view_in(const void* image, const Layout& layout, Device device) {
  auto* start = static_cast<std::byte*>(const_cast<void*>(image));
  return layout.at(start - layout.reach().begin, device);
}

bool agree(const Tensor& expected, const Tensor& actual, double tolerance) {
  bool right = true;
  for_each_index(expected.shape(), [&](const Dims& index) {
    const std::byte* left = element_at(expected, index);
    const std::byte* other = element_at(actual, index);
    if (std::memcmp(left, other, size_of(expected.dtype())) == 0) return;
    const auto want = load(left, expected.dtype()).as<double>();
    const auto got = load(other, expected.dtype()).as<double>();
    right &= is_floating(expected.dtype()) &&
             (std::abs(got - want) <= tolerance * std::max(1.0, std::abs(want)) ||
              (std::isnan(want) && std::isnan(got)));
  });
  return right;
}

}  // namespace

SampleCall::SampleCall(const Family& family, const DeviceInfo& device, std::uint64_t seed) {
  Random random(seed);
  sample_ = draw_small(family, device, random);
  tolerance_ = family.tolerance(op(), sample_.layouts);
  for (const Layout& layout : sample_.layouts) initial_.emplace_back(layout.reach().bytes());
  family.fill(op(), views_of(initial_), random);
  expected_ = initial_;
  family.reference(op(), views_of(expected_));
}

std::vector<Tensor> SampleCall::views_of(const Images& images) const {
  std::vector<Tensor> tensors;
  tensors.reserve(images.size());
  for (std::size_t i = 0; i < images.size(); ++i) {
    tensors.push_back(view_in(images[i].data(), sample_.layouts[i], cpu()));
  }
  return tensors;
}

bool SampleCall::gives_reference(Device device, const std::function<void(Tensors)>& run) const {
  Images images = initial_;
  const auto bytes_of_image = [&](std::size_t i) {
    return view(images[i].data(), DType::u8, {images[i].size()});
  };
  std::vector<Buffer> buffers;
  std::vector<Tensor> tensors;
  for (std::size_t i = 0; i < images.size(); ++i) {
    buffers.push_back(empty(DType::u8, {images[i].size()}, device));
    copy(bytes_of_image(i), buffers[i]);
    tensors.push_back(view_in(buffers[i].data(), sample_.layouts[i], device));
  }
  run(tensors);
  for (std::size_t i = 0; i < images.size(); ++i) copy(buffers[i], bytes_of_image(i));
  return std::ranges::equal(views_of(expected_), views_of(images),
                            [&](const Tensor& expected, const Tensor& actual) {
                              return agree(expected, actual, tolerance_);
                            });
}

}  // namespace accy::test
