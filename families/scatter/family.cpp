// Scatter: its tensors and checks.
#include "families/common/indices.hpp"
#include "families/scatter/problem.hpp"

namespace accy::scattering {
namespace {

std::vector<Role> roles(const Scatter& /*op*/, std::size_t tensors) {
  if (tensors != 3) refuse("takes 3 tensors, values, indices and out, not {}", tensors);
  return {{.name = "values"},
          {.name = "indices", .constrained = true},
          {.name = "out", .access = Role::Access::update}};
}

void check(const Scatter& op, std::span<const Layout> tensors) {
  const Layout& values = tensors[kValues];
  const Layout& indices = tensors[kIndices];
  const Layout& out = tensors[kOut];
  const Layout selected{.shape = selected_shape(op, indices, out)};
  expect_index_type("indices", indices);
  expect_no_imaginary_loss("values", values, "out", out);
  if (!broadcast_strides(values, selected.shape)) {
    refuse("values must broadcast to the shape {}: values is {}, indices is {}, out is {}",
           selected.shape, values, indices, out);
  }
  // No kernel runs for an empty out, so none would say this.
  if (out.size() == 0 && std::ranges::count(selected.shape, 0) == 0) {
    refuse_data("indices is {}, but axis {} of out has size 0", indices, axis_of(op, out));
  }
  combiner_of(op, values.dtype, out.dtype);
}

Problem analyze(const Scatter& op, Request& request) {
  const Operand& values = request.operands[kValues];
  const Operand& indices = request.operands[kIndices];
  const Operand& out = request.operands[kOut];
  if (indices.size() != 0) {
    stage_unless_contiguous(request, kIndices);
    if (walk_of_list(op, values, indices, out).rank() > 1) {
      request.stage(kValues, Layout::row_major(values.dtype, selected_shape(op, indices, out)));
    }
  }
  return problem_of(Shape(op, request));
}

std::vector<Layout> outputs(const Scatter& /*op*/, std::span<const Layout> /*inputs*/,
                            std::optional<DType> /*dtype*/) {
  refuse("out must be given, since its shape does not follow from the inputs");
}

void check_data(const Scatter& op, std::span<const Layout> tensors, std::size_t input,
                const Tensor& values) {
  if (input == kIndices) check_indices(values, "out", tensors[kOut], axis_of(op, tensors[kOut]));
}

std::vector<Dims> labels(const Scatter& op, std::span<const Layout> tensors) {
  std::vector<Dims> all = distinct_labels(tensors);
  const Dims selected = selected_shape(op, {.shape = all[kIndices]}, {.shape = all[kOut]});
  all[kValues] = last_labels(selected, tensors[kValues].rank());
  return all;
}

}  // namespace

const Family* make_scatter_family() {
  return new FamilyOf<Scatter>(
      {.summary = "Writes or combines values into the parts of out that indices select",
       .grid = "f32:M i64:M --out f32:N --combine sum --grid M=1024..4194304,N=16..1048576",
       .updated_output = "out",
       .kinds = kNumberKinds},
      {roles, check, analyze, outputs, labels, check_data}, scatter_testing());
}

}  // namespace accy::scattering
