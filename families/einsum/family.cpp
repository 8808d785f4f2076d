// Einsum has no kernels. It plans calls of other ops, and those choose theirs.
#include "families/common/cost.hpp"
#include "families/common/types.hpp"
#include "families/einsum/lowering.hpp"
#include "families/einsum/problem.hpp"
#include "families/einsum/search.hpp"

namespace accy::einsum {
namespace {

void check_types(std::span<const Layout> operands) {
  if (operands.size() > 1 && common_type(operands) == DType::boolean) {
    refuse("bool cannot be multiplied by bool: {} is {}", operand_name(0), operands[0]);
  }
}

Candidate candidate_of(std::string name, std::optional<Emitted> lowered, const DeviceInfo& device) {
  if (!lowered) {
    return {.name = std::move(name),
            .unfit = "needs a step that multiplies a matrix by its own transpose",
            .lower = {}};
  }
  const Index threads = device.is_cuda() ? 1 : useful_threads(device, lowered->ns);
  return {.name = std::move(name),
          .unfit = "",
          .predicted_ns = lowered->ns / double(threads),
          .lower = [program = std::move(lowered->program)] { return program; }};
}

std::vector<Role> roles(const Einsum& /*op*/, std::size_t tensors) {
  if (tensors < 2) refuse("takes operands... and out, but got {} tensor", tensors);
  std::vector<Role> roles;
  for (int i = 0; i + 1 < int(tensors); ++i) {
    roles.push_back({.name = operand_name(i), .twin_of = i - 1});
  }
  roles.push_back({"out", Role::Access::write});
  return roles;
}

void check(const Einsum& op, std::span<const Layout> tensors) {
  const auto operands = tensors.first(tensors.size() - 1);
  if (const Dims shape = Equation(op.equation, operands).output_shape();
      shape != tensors.back().shape) {
    refuse("out is {}, but the result of {} has shape {}", tensors.back(), in_quotes(op.equation),
           shape);
  }
  check_types(operands);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    expect_no_imaginary_loss(operand_name(int(i)), operands[i], "out", tensors.back());
  }
  check_search(op, int(operands.size()));
}

Problem analyze(const Einsum& op, Request& request) {
  const std::vector<Layout> inputs(request.operands.begin(), request.operands.end() - 1);
  const Equation equation(op.equation, inputs);
  auto [plain, symmetric] = lower({equation, request.operands}, op, request.device.kind);
  Problem problem{key_of(equation, request, symmetric.has_value())};
  problem.candidates.push_back(candidate_of("symmetric", std::move(symmetric), request.device));
  // Whether it fits depends on addresses.
  problem.candidates.back().reproducible = false;
  problem.candidates.push_back(candidate_of("pairs", std::move(plain), request.device));
  return problem;
}

std::vector<Layout> outputs(const Einsum& op, std::span<const Layout> inputs,
                            std::optional<DType> dtype) {
  const Dims shape = Equation(op.equation, inputs).output_shape();
  return {Layout::row_major(dtype.value_or(common_type(inputs)), shape)};
}

std::vector<Dims> labels(const Einsum& op, std::span<const Layout> tensors) {
  return Equation(op.equation, tensors.first(tensors.size() - 1)).inputs;
}

}  // namespace

const Family* make_einsum_family() {
  return new FamilyOf<Einsum>(
      {.summary = "OPERAND...: NumPy's einsum, contracted in pairs", .kinds = kNumberKinds},
      {roles, check, analyze, outputs, labels}, einsum_testing());
}

}  // namespace accy::einsum
