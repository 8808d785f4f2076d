// Makes a Family of plain functions that take the typed op. Each of them, and each field of
// Description, means what its namesake in runtime/family.hpp does.
#pragma once

#include "families/common/labels.hpp"

namespace accy {

struct Description {
  std::string_view summary;
  std::string_view grid{};
  std::string_view updated_output{};
  std::uint32_t version = 1;
  Kinds kinds = kRealKinds;
  std::string_view size_field{};
};

// What a family.cpp has for each op.
template <class Op>
struct Rules {
  std::vector<Role> (*roles)(const Op&, std::size_t tensors);
  void (*check)(const Op&, std::span<const Layout> tensors);
  Problem (*analyze)(const Op&, Request&);
  std::vector<Layout> (*outputs)(const Op&, std::span<const Layout> inputs, std::optional<DType>);
  std::vector<Dims> (*labels)(const Op&, std::span<const Layout> tensors);
  void (*check_data)(const Op&, std::span<const Layout>, std::size_t, const Tensor&) = nullptr;
};

// What a testing.cpp has, for selftest and the tuner.
template <class Op>
struct Testing {
  Sample (*sample)(const DeviceInfo&, Random&);
  void (*fill)(const Op&, std::span<const Tensor>, Random&);
  void (*reference)(const Op&, std::span<const Tensor>);
  double (*tolerance)(const Op&, std::span<const Layout>) = nullptr;
};

template <Operation Op>
class FamilyOf final : public Family {
 public:
  FamilyOf(const Description& description, Rules<Op> rules, Testing<Op> testing)
      : info_(describe_family<Op>(description.summary, description.version)),
        rules_(rules),
        testing_(testing) {
    info_.grid = description.grid;
    info_.updated_output = description.updated_output;
    info_.kinds = description.kinds;
    info_.size_field = description.size_field;
  }

  const Info& info() const override { return info_; }
  std::vector<Role> roles(OpView op, std::size_t tensors) const override {
    return rules_.roles(decode<Op>(op), tensors);
  }
  void check(OpView op, std::span<const Layout> tensors) const override {
    rules_.check(decode<Op>(op), tensors);
  }
  Problem analyze(Request& request) const override {
    return rules_.analyze(decode<Op>(request.op), request);
  }
  std::vector<Layout> outputs(OpView op, std::span<const Layout> inputs,
                              std::optional<DType> dtype) const override {
    return rules_.outputs(decode<Op>(op), inputs, dtype);
  }
  std::vector<Dims> labels(OpView op, std::span<const Layout> tensors) const override {
    return rules_.labels(decode<Op>(op), tensors);
  }
  void check_data(OpView op, std::span<const Layout> inputs, std::size_t input,
                  const Tensor& values) const override {
    if (rules_.check_data) rules_.check_data(decode<Op>(op), inputs, input, values);
  }

  Sample sample(const DeviceInfo& device, Random& random) const override {
    return testing_.sample(device, random);
  }
  void fill(OpView op, std::span<const Tensor> tensors, Random& random) const override {
    testing_.fill(decode<Op>(op), tensors, random);
  }
  double tolerance(OpView op, std::span<const Layout> tensors) const override {
    return testing_.tolerance ? testing_.tolerance(decode<Op>(op), tensors) : 0;
  }
  void reference(OpView op, std::span<const Tensor> tensors) const override {
    testing_.reference(decode<Op>(op), tensors);
  }

 private:
  Info info_;
  Rules<Op> rules_;
  Testing<Op> testing_;
};

// A shape's key, and the candidates that its family offers for it on its kind of device.
template <class Shape>
Problem problem_of(Shape shape) {
  ProblemKey key = shape.key();
  const bool cuda = shape.device.is_cuda();
  Catalog<Shape> catalog(std::move(shape), std::move(key));
  cuda ? offer_cuda_algorithms(catalog) : offer_cpu_algorithms(catalog);
  return catalog.take();
}

}  // namespace accy
