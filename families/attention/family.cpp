// Attention: its tensors, checks and outputs.
#include "families/attention/problem.hpp"
#include "families/common/sampling.hpp"

namespace accy::attention {
namespace {

std::string_view input_names(const Attention& op) {
  return op.lengths ? "q, k, v, lengths" : "q, k, v";
}

std::vector<Role> roles(const Attention& op, std::size_t tensors) {
  const std::size_t fixed = first_extra(op) + 1;
  if (tensors < fixed) refuse("takes {} and out, not {} tensors", input_names(op), tensors);
  if (tensors > fixed && op.score.empty()) {
    refuse("takes {} and out, not {} tensors; extras need a score{}", input_names(op), tensors,
           op.lengths ? "" : ", and lengths need the field lengths");
  }
  std::vector<Role> all{{.name = "q"}, {.name = "k"}, {.name = "v"}};
  if (op.lengths) all.push_back({.name = "lengths", .constrained = true});
  for (std::size_t extra = 0; extra < tensors - fixed; ++extra) {
    all.push_back({.name = formatted("e{}", extra)});
  }
  all.push_back({.name = "out", .access = Role::Access::write});
  return all;
}

Problem analyze(const Attention& op, Request& request) { return problem_of(Shape(op, request)); }

std::vector<Layout> outputs(const Attention& op, std::span<const Layout> inputs,
                            std::optional<DType> dtype) {
  if (inputs.size() < first_extra(op)) {
    refuse("takes {} and any extras, not {} inputs", input_names(op), inputs.size());
  }
  const DType common =
      promoted_type(inputs[kQ].dtype, promoted_type(inputs[kK].dtype, inputs[kV].dtype));
  return {Layout::row_major(dtype.value_or(common),
                            Sizes(inputs[kQ], inputs[kK], inputs[kV]).result())};
}

void check_data(const Attention& op, std::span<const Layout> inputs, std::size_t input,
                const Tensor& values) {
  if (!op.lengths || input != kLengthsOperand) return;
  const Index keys = Sizes(inputs[kQ], inputs[kK], inputs[kV]).keys;
  Index position = 0;
  for_each_index(values.shape(), [&](const Dims& index) {
    if (const auto length = load_at(values, index).as<Index>(); length < 0 || length > keys) {
      refuse_data("lengths holds {} at position {}, but k has {} keys", length, position, keys);
    }
    ++position;
  });
}

// The heads of k and v are 'h', the keys 'n' and the features of v 'e'. The rest line up with q's.
std::vector<Dims> labels(const Attention& op, std::span<const Layout> tensors) {
  std::vector<Dims> all{labels_from_end(tensors[kQ].rank()),
                        labels_from_end(tensors[kK].rank(), {{-3, 'h'}, {-2, 'n'}}),
                        labels_from_end(tensors[kV].rank(), {{-3, 'h'}, {-2, 'n'}, {-1, 'e'}})};
  if (op.lengths) {
    Dims& batch = all.emplace_back(labels_from_end(tensors[kLengthsOperand].rank()));
    for (Index& label : batch) label -= 3;
  }
  for (std::size_t extra = first_extra(op); extra + 1 < tensors.size(); ++extra) {
    all.push_back(labels_from_end(tensors[extra].rank(), {{-1, 'n'}}));
  }
  return all;
}

}  // namespace

const Family* make_attention_family() {
  return new FamilyOf<Attention>(
      {.summary = "softmax(q @ k.T) @ v for each head, without storing the scores",
       .grid = "f32:8xMx64 f32:8xNx64 f32:8xNx64 --grid M=1..1024,N=64..4096"},
      {roles, check_call, analyze, outputs, labels, check_data}, attention_testing());
}

}  // namespace accy::attention
