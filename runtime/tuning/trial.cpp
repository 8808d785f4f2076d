#include "runtime/tuning/trial.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstring>

#include "support/cores.hpp"

namespace accy {
namespace {

constexpr Index kGuardBytes = 256;
// The initial, expected and actual images, and the CPU's own memory.
constexpr double kHostCopies = 4;

// NaN for floats, and for integers a value that is seldom right.
std::byte poison(DType dtype) { return std::byte(is_floating(part_type(dtype)) ? 0xff : 0xa5); }

// How far one output's right values may differ. See Family::tolerance. The size of a complex number
// is its modulus.
class Tolerance {
  using Number = std::complex<double>;

 public:
  Tolerance(double relative, DType dtype, std::span<const std::byte> expected)
      : relative_(relative), dtype_(dtype), rounds_(is_floating(part_type(dtype))) {
    if (relative == 0 || !rounds_) return;
    // An element may be small because its terms cancel, so the output's largest sets the scale.
    double largest = 0;
    for (std::size_t at = 0; at < expected.size() && largest < 1; at += size_of(dtype)) {
      const double size = std::abs(load(&expected[at], dtype).as<Number>());
      if (std::isfinite(size)) largest = std::max(largest, size);
    }
    // If they all cancel, what is left is the rounding of terms near 1.
    const double noise = part_type(dtype) == DType::f64 ? 0x1p-50 : 0x1p-21;
    least_ = std::max(relative * std::min(largest, 1.0), noise);
  }

  bool admits(const std::byte* expected, const std::byte* actual) const {
    if (std::memcmp(expected, actual, size_of(dtype_)) == 0) return true;
    if (!rounds_ && relative_ == 0) return false;
    const auto want = load(expected, dtype_).as<Number>();
    const auto got = load(actual, dtype_).as<Number>();
    if (!std::isfinite(want.real()) || !std::isfinite(want.imag())) {
      const auto alike = [](double a, double b) {
        return a == b || (std::isnan(a) && std::isnan(b));
      };
      return alike(want.real(), got.real()) && alike(want.imag(), got.imag());
    }
    // An integer is cast from an inexact float, whose last bits can tip it.
    const double allowed =
        rounds_ ? std::max(relative_ * std::abs(want), least_) : 1 + 0x1p-10 * std::abs(want);
    return std::abs(want - got) <= allowed;
  }

 private:
  double relative_;
  DType dtype_;
  bool rounds_;
  double least_ = 0;
};

std::string element_text(const std::byte* element, DType dtype) {
  const Scalar value = load(element, dtype);
  if (is_complex(dtype)) return formatted("{}{:+}j", value.as<double>(), value.imag());
  if (is_floating(dtype)) return formatted("{}", value.as<double>());
  if (is_signed_integer(dtype)) return formatted("{}", value.as<Index>());
  return formatted("{}",
                   dtype == DType::boolean ? std::uint64_t(*element) : value.as<std::uint64_t>());
}

std::vector<Tensor> host_views(const Signature& signature, std::span<const Index> origins,
                               Trial::Images& images) {
  std::vector<Tensor> views;
  views.reserve(images.size());
  for (std::size_t i = 0; i < images.size(); ++i) {
    views.push_back(signature.operands[i].at(images[i].data() + origins[i]));
  }
  return views;
}

Index image_bytes(const Operand& operand, Index origin) {
  return origin + operand.reach().end + kGuardBytes;
}

Trial::Images seeded_images(const Signature& signature, const std::vector<Index>& origins,
                            std::uint64_t seed, background::Job* job) {
  const auto images = std::make_shared<Trial::Images>();
  const auto fill = [=] {
    for (const Operand& operand : signature.operands) {
      images->emplace_back(image_bytes(operand, origins[images->size()]), poison(operand.dtype));
    }
    Random random(seed);
    signature.family->fill(signature.op.view(), host_views(signature, origins, *images), random);
  };
  job != nullptr ? job->aside(fill, background::AtExit::finish) : fill();
  return std::move(*images);
}

void check_room(const Signature& signature, const Target& target, Index scratch_bytes) {
  double tensors = 0;
  for (const Operand& operand : signature.operands) tensors += double(operand.reach().bytes());
  const auto check = [](double needed, double free, std::string_view where) {
    if (needed <= free / 2) return;
    fail(ErrorCode::out_of_memory,
         "no room for private copies: {} bytes are more than half of the {} free on the {}", needed,
         free, where);
  };
  const auto scratch = double(scratch_bytes);
  const std::optional<std::size_t> on_device = target.backend->free_bytes(target.stream);
  if (on_device) check(tensors + scratch, double(*on_device), "device");
  check(kHostCopies * tensors + (on_device ? 0 : scratch), double(free_host_bytes()), "host");
}

}  // namespace

Signature private_signature(const Analysis& analysis) {
  Signature signature = analysis.signature();
  signature.operands = analysis.operands();
  signature.overlapped_inputs.clear();
  signature.crossing_outputs.clear();
  for (Operand& operand : signature.operands) {
    operand.in_place_of = -1;
    operand.staged = false;
  }
  for (std::size_t i = 0; i < signature.op.view().fields.size(); ++i) {
    const auto* scalar = std::get_if<Scalar>(&signature.op.view().fields[i]);
    if (scalar != nullptr && classify(*scalar) > ScalarClass::one) signature.op.set(i, Scalar(-1));
  }
  return signature;
}

Trial::Trial(Signature signature, Target target, std::uint64_t seed, Index scratch_bytes)
    : signature_(std::move(signature)), target_(std::move(target)) {
  check_room(signature_, target_, scratch_bytes);
  for (const Operand& operand : signature_.operands) {
    const Reach reach = operand.reach();
    // Exactly as aligned as the signature says, where more would make a difference.
    const int skew = operand.alignment < target_.info.useful_alignment ? operand.alignment : 0;
    origins_.push_back(round_up(kGuardBytes - reach.begin, kScratchAlignment) + skew);
    memory_.push_back(
        operand.in_place()
            ? memory_[operand.in_place_of]
            : target_.backend->allocate_in(target_.stream, image_bytes(operand, origins_.back())));
    tensors_.push_back(operand.at(static_cast<std::byte*>(memory_.back().get()) + origins_.back(),
                                  target_.info.is_cuda() ? cuda() : cpu()));
  }
  initial_ = seeded_images(signature_, origins_, seed, target_.job);
  for (std::size_t i = 0; i < initial_.size(); ++i) {
    if (const int twin = signature_.operands[i].twin_of; twin >= 0) initial_[i] = initial_[twin];
  }
  restore();
}

bool Trial::overwritten(std::size_t operand) const {
  return std::ranges::count(signature_.operands, int(operand), &Operand::in_place_of) != 0;
}

void Trial::restore() const {
  for (std::size_t i = 0; i < initial_.size(); ++i) {
    if (signature_.operands[i].in_place()) continue;
    target_.backend->upload(memory_[i].get(), initial_[i].data(), initial_[i].size(),
                            target_.stream);
  }
}

Trial::Images Trial::reference() const {
  Images images = initial_;
  signature_.family->reference(signature_.op.view(), host_views(signature_, origins_, images));
  return images;
}

Trial::Images Trial::run(const Executable& executable) const {
  restore();
  executable.run(signature_.op.view(), tensors_, target_.stream);
  Images images;
  for (std::size_t i = 0; i < initial_.size(); ++i) {
    std::vector<std::byte>& image = images.emplace_back(initial_[i].size());
    target_.backend->download(image.data(), memory_[i].get(), image.size(), target_.stream);
  }
  return images;
}

std::string Trial::difference(const Images& expected, const Images& actual) const {
  const double relative = signature_.family->tolerance(signature_.op.view(), signature_.layouts());
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (overwritten(i) ||
        std::memcmp(expected[i].data(), actual[i].data(), actual[i].size()) == 0) {
      continue;
    }
    const Operand& operand = signature_.operands[i];
    if (!signature_.roles[i].is_output()) return "it changed the input " + operand.name;
    const Index element = bytes_of(operand.dtype);
    // Complex elements may be aligned only as their parts are.
    const Index first = origins_[i] % element;
    const Tolerance tolerance(relative, operand.dtype, std::span(expected[i]).subspan(first));
    for (Index at = first; at < static_cast<Index>(expected[i].size()); at += element) {
      const std::byte* want = &expected[i][at];
      const std::byte* got = &actual[i][at];
      if (tolerance.admits(want, got)) continue;
      return formatted("{} holds {} instead of {} at offset {}", operand.name,
                       element_text(got, operand.dtype), element_text(want, operand.dtype),
                       (at - origins_[i]) / element);
    }
  }
  return "";
}

double Trial::time(const Executable& executable, int repeats) const {
  return executable.time(signature_.op.view(), tensors_, repeats, target_.stream);
}

}  // namespace accy
