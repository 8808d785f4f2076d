// RunLengthEncode: its tensors, checks and outputs.
#include "families/common/indices.hpp"
#include "families/gather/runs/problem.hpp"

namespace accy::gathering {
namespace {

Index length_of(const Layout& x) {
  if (x.rank() != 1) refuse("x must have one axis, and is {}", x);
  return x.shape[0];
}

// Two are updated, not written: what lies past the last run stays as it was.
std::vector<Role> roles(const RunLengthEncode& /*op*/, std::size_t tensors) {
  if (tensors != 4) refuse("takes 4 tensors, x, values, offsets and count, not {}", tensors);
  return {{.name = "x"},
          {.name = "values", .access = Role::Access::update},
          {.name = "offsets", .access = Role::Access::update},
          {.name = "count", .access = Role::Access::write}};
}

void check(const RunLengthEncode& /*op*/, std::span<const Layout> tensors) {
  const Layout& x = tensors[0];
  const Layout& offsets = tensors[2];
  const Layout& count = tensors[3];
  const Index length = length_of(x);
  if (tensors[1].shape != x.shape) {
    refuse("values must have x's shape: x is {}, values is {}", x, tensors[1]);
  }
  if (offsets.shape != Dims{length + 1}) {
    refuse("offsets must have one more element than x: x is {}, offsets is {}", x, offsets);
  }
  if (count.size() != 1) refuse("count must be one i32 or i64, and is {}", count);
  for (const auto& [name, layout] : {std::pair{"offsets", &offsets}, {"count", &count}}) {
    expect_index_type(name, *layout);
    if (layout->dtype == DType::i32 && !std::in_range<std::int32_t>(length)) {
      refuse("{} is {}, which cannot count the {} elements of x", name, *layout, length);
    }
  }
}

Problem analyze(const RunLengthEncode& /*op*/, Request& request) {
  if (!request.device.is_cuda()) stage_unless_contiguous(request, 0);
  return problem_of(RunsShape(request));
}

std::vector<Layout> outputs(const RunLengthEncode& /*op*/, std::span<const Layout> inputs,
                            std::optional<DType> dtype) {
  if (inputs.size() != 1) refuse("takes 1 input, x, not {}", inputs.size());
  const Index length = length_of(inputs[0]);
  return {Layout::row_major(dtype.value_or(inputs[0].dtype), {length}),
          Layout::row_major(DType::i64, {length + 1}), Layout::row_major(DType::i64, {})};
}

}  // namespace

const Family* make_run_length_encode_family() {
  return new FamilyOf<RunLengthEncode>(
      {.summary = "The runs of equal neighbours in x: their values, offsets and count",
       .grid = "f32:M --grid M=1024..16777216"},
      {roles, check, analyze, outputs, labels_of_any_shapes<1>}, run_length_encode_testing());
}

}  // namespace accy::gathering
