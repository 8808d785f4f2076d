// A call as a family sees it, and what the family answers.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "jit/device_info.hpp"
#include "runtime/family/layout.hpp"
#include "runtime/family/op.hpp"
#include "runtime/family/program.hpp"

namespace accy {

// What an op does with one of its tensors.
struct Role {
  enum class Access { unused, read, write, update };
  static constexpr int kAnyInput = -2;

  std::string name;
  Access access = Access::read;
  // For an output: the input that may be the very same view, at no cost, or kAnyInput. Kernels
  // must allow it.
  int in_place_of = -1;
  // For an input: an earlier one. The family wants to know when the two are twins, which have one
  // type, start at one address and span the same bytes. `fill`'s data for either must suit both.
  int twin_of = -1;
  // For an input: not all values of its type are valid, so made-up data must come from `fill`.
  bool constrained = false;

  bool may_overwrite(int input) const { return in_place_of == input || in_place_of == kAnyInput; }
  bool is_output() const { return access == Access::write || access == Access::update; }
};

struct Operand : Layout {
  std::string name{};
  // Bytes, a power of two, from the element's size up to the device's useful alignment.
  int alignment = 1;
  // For an output: the input that is the very same view, as its role allows. There is no other
  // overlap by the time a family is asked.
  int in_place_of = -1;
  bool staged = false;
  int twin_of = -1;  // for an input: its twin, as its role asks

  bool in_place() const { return in_place_of >= 0; }
};

struct Request {
  OpView op;  // Scalar fields count only by their ScalarClass
  std::vector<Operand> operands;
  DeviceInfo device;
  // Set by `prepare`: a tiny problem may have a kernel of its own, with its sizes as constants.
  bool exact_sizes = false;
  // Set by a Call whose sums are parts of a longer one: its count of terms. They then need the
  // accuracy of a sum that long.
  Index terms = 0;

  // For layouts that the kernels do not take. The operand becomes a private buffer of this layout,
  // whose strides are not negative, and the runtime copies it in or out, casting and broadcasting.
  void stage(int operand, const Layout& layout);
};

// The part of a tuning key that the family supplies. Users' tables hold its fingerprint.
struct ProblemKey {
  // What must match exactly, spelled out: layouts, alignment class, accumulator and output types.
  std::string operation{};
  DType dtype = DType::f32;
  std::vector<Index> extents{};  // at most 8
  // How much each extent counts in the distance to another problem: the power of it in the work.
  // Those left out count 1.
  std::vector<double> weights{};
};

struct Candidate {
  // Stable, and spells out the configuration: "algorithm" or "algorithm_parameters", in [a-z0-9_].
  std::string name;
  std::string unfit;  // why it cannot run this problem; empty if it can
  double predicted_ns = 0;
  // Whether its result's bits depend on nothing but its name, the op, the types and the layouts.
  bool reproducible = true;
  // Whether it calls another library. Only a pin, the tuner or its key's own row may choose it.
  bool external = false;
  std::function<Program()> lower;
  // Whether each of its kernels must pass a check on a device before its first use there.
  bool needs_check = false;
};

struct Problem {
  ProblemKey key{};
  // The device's whole catalog, fit or not. The last one is the last resort: it fits every problem,
  // and is reproducible.
  std::vector<Candidate> candidates{};
};

// Builds a problem's candidates from a family's own description of it, `Shape`, and algorithms:
// copyable configurations with
//
//   std::string name() const;
//   std::string unfit(const Shape&) const;  // the one legality check: the reason, or ""
//   double predict(const Shape&) const;     // nanoseconds; asked only if it fits
//   Program lower(const Shape&) const;
//   bool reproducible(const Shape&) const;  // optional, true if absent
//   bool external() const;                  // optional, false if absent
//   bool needs_check() const;               // optional, false if absent
template <class Shape>
class Catalog {
 public:
  Catalog(Shape shape, ProblemKey key)
      : shape_(std::make_shared<const Shape>(std::move(shape))), problem_{std::move(key)} {
    problem_.candidates.reserve(kUsualMost);
  }

  const Shape& shape() const { return *shape_; }

  template <class Algorithm>
  void offer(const Algorithm& algorithm) {
    Candidate& candidate = problem_.candidates.emplace_back();
    candidate.name = algorithm.name();
    candidate.unfit = algorithm.unfit(*shape_);
    if (!candidate.unfit.empty()) return;
    candidate.predicted_ns = algorithm.predict(*shape_);
    if constexpr (requires { algorithm.reproducible(*shape_); }) {
      candidate.reproducible = algorithm.reproducible(*shape_);
    }
    if constexpr (requires { algorithm.external(); }) candidate.external = algorithm.external();
    if constexpr (requires { algorithm.needs_check(); }) {
      candidate.needs_check = algorithm.needs_check();
    }
    candidate.lower = [algorithm, shape = shape_] { return algorithm.lower(*shape); };
  }

  Problem take() { return std::move(problem_); }

 private:
  static constexpr std::size_t kUsualMost = 40;

  std::shared_ptr<const Shape> shape_;
  Problem problem_;
};

}  // namespace accy
