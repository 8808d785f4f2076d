#include "families/attention/problem.hpp"

#include <numeric>

namespace accy::attention {
namespace {

// Adds a tensor to both walks. It broadcasts to [..., heads, rows, columns], and those last two
// are the given axes of the plane.
void add_tensor(Shape& shape, const Layout& layout, const Dims& full, PlaneAxis rows,
                PlaneAxis columns) {
  const Dims strides = *broadcast_strides(layout, full);
  const std::size_t rank = strides.size();
  const Index head_stride = shape.has_heads ? strides[rank - 3] : 0;
  const bool stacked = rows == kQuery;

  Dims outer = std::span(strides.data(), shape.batch.size());
  outer.push_back(stacked ? head_stride * shape.members() : head_stride);
  shape.over_heads.strides.push_back(outer);

  Dims inner{0, 0, 0, 0};
  inner[kMember] = stacked ? head_stride : 0;
  inner[rows] = strides[rank - 2];
  inner[columns] = strides[rank - 1];
  shape.plane.strides.push_back(inner);
}

// Defines apply_score, which reads the extras and positions from a kernel's Place.
std::string score_code(const Shape& shape) {
  std::string code;
  std::string result = "x";
  if (shape.score) {
    code = shape.score->function("score");
    result = "score<V>(x";
    int tensor = kFirstExtra;
    for (std::size_t i = shape.first_extra; i + 1 < shape.operands.size(); ++i) {
      result += formatted(", place.template read<{}, Math<{}>>(args.e{})", tensor++,
                          type_info(shape.operands[i].dtype).kernel_name, i - shape.first_extra);
    }
    for (const expression::Position& position : shape.score->positions()) {
      result += formatted(", place.template position<{}, {}>()", tensor++,
                          type_info(position.dtype).kernel_name);
    }
    result += ')';
  }
  return formatted(
      "{}\ntemplate <class V, class A, class P>\n"
      "ACCY_FN V apply_score(V x, const A& args, const P& place) {{ return {}; }}",
      code, result);
}

}  // namespace

Shape::Shape(const Attention& op, const Request& request)
    : Sizes(request.operands[kQ], request.operands[kK], request.operands[kV]),
      device(request.device),
      operands(request.operands),
      scales(op.scale.has_value()),
      causal(op.causal),
      has_lengths(op.lengths),
      first_extra(attention::first_extra(op)),
      over_heads{batch, {}},
      plane{{queries, members(), keys, value_features}, {}} {
  const std::vector<Layout> layouts(operands.begin(), operands.end());
  accumulator = accumulator_of(layouts);
  score = score_of(op, layouts);

  over_heads.sizes.push_back(key_heads);
  add_tensor(*this, operand(kQ), shape(heads, queries, features), kQuery, kFeature);
  add_tensor(*this, operand(kK), shape(key_heads, keys, features), kKey, kFeature);
  add_tensor(*this, operand(kV), shape(key_heads, keys, value_features), kKey, kFeature);
  add_tensor(*this, operand(kOut), result(), kQuery, kFeature);
  over_heads.strides.push_back(
      *strides_of_lengths(has_lengths ? layouts[kLengthsOperand] : Layout{}));
  over_heads.strides.back().push_back(0);
  plane.strides.push_back({0, 0, 0, 0});
  for (std::size_t i = first_extra; i + 1 < operands.size(); ++i) {
    add_tensor(*this, operands[i], scores(), kQuery, kKey);
  }
  if (score) {
    for (const expression::Position& position : score->positions()) {
      add_tensor(*this, position.layout(scores()), scores(), kQuery, kKey);
    }
  }
  over_heads = over_heads.merged();
}

bool Shape::is_in_packs(WalkTensor tensor) const {
  Index elements =
      std::gcd(operand(tensor).alignment / bytes_of(type(tensor)), features_of(tensor));
  for (const Index stride : over_heads.strides[tensor]) elements = std::gcd(elements, stride);
  for (const PlaneAxis axis : {kQuery, kMember, kKey}) {
    elements = std::gcd(elements, plane.strides[tensor][axis]);
  }
  return is_contiguous(tensor) && bytes_of(type(tensor), elements) >= 16;
}

double Shape::keys_seen(Index run) const {
  if (!causal) return double(keys);
  const double seeing = double(std::min(queries, keys));
  const double mean = seeing / double(queries) * (double(keys) - (seeing - 1) / 2);
  return std::min(double(keys), mean + double(run) / double(members()) / 2);
}

double Shape::key_bytes() const {
  return double(bytes_of(type(kK), features) + bytes_of(type(kV), value_features));
}

double Shape::bytes() const {
  const Index row_bytes = bytes_of(type(kQ), features) + bytes_of(type(kOut), value_features);
  return double(head_count()) * (double(rows()) * double(row_bytes) + double(keys) * key_bytes());
}

ProblemKey Shape::key() const {
  const auto layout = [&](WalkTensor tensor) {
    if (device.is_cuda()) return is_in_packs(tensor) ? "packs" : "elements";
    return is_contiguous(tensor) ? "contiguous" : "strided";
  };
  return {.operation =
              formatted("k={},{} v={},{} out={} causal={:d} score={:d}", type(kK), layout(kK),
                        type(kV), layout(kV), type(kOut), causal && queries > 1, score.has_value()),
          .dtype = type(kQ),
          .extents = {head_count(), rows(), keys, features, value_features},
          .weights = {1, 1, 1, 0.5, 0.5}};
}

KernelBuilder Shape::kernel(std::string_view file) const {
  // Which axes merge depends on the sizes, so the form for any size has room for them all.
  Walk walk = over_heads;
  while (device.any_size && walk.sizes.size() <= batch.size()) {
    walk.append(1, std::vector<Index>(walk.strides.size()));
  }
  KernelBuilder kernel(
      device, formatted("attention/kernels/{}/{}", device.is_cuda() ? "cuda" : "cpu", file));
  kernel.type("InQ", type(kQ))
      .type("InK", type(kK))
      .type("InV", type(kV))
      .type("Out", type(kOut))
      .type("Acc", accumulator)
      .type("Length", has_lengths ? operands[kLengthsOperand].dtype : DType::i64)
      .flag("kHasLengths", has_lengths)
      .flag("kHasScore", score.has_value())
      .code(score_code(*this))
      .pointer("q", "const InQ", BufferRef::of_operand(kQ))
      .pointer("k", "const InK", BufferRef::of_operand(kK))
      .pointer("v", "const InV", BufferRef::of_operand(kV))
      .pointer("out", "Out", BufferRef::of_operand(int(operands.size()) - 1))
      .pointer("lengths", "const Length", BufferRef::of_operand(has_lengths ? kLengthsOperand : 0))
      .scalar("scale", accumulator)
      .index("causal", causal ? 1 : 0)
      .index("key_heads", key_heads)
      .padded_walk("heads", walk)
      .walk("plane", plane);
  for (std::size_t i = first_extra; i + 1 < operands.size(); ++i) {
    kernel.pointer(formatted("e{}", i - first_extra),
                   formatted("const {}", type_info(operands[i].dtype).kernel_name),
                   BufferRef::of_operand(int(i)));
  }
  if (has_lengths && device.is_cuda()) kernel.host();
  return kernel;
}

KernelBuilder& Shape::add_features(KernelBuilder& kernel) const {
  if (!device.any_size) kernel.fix_indices();
  return kernel.index("features", features).index("value_features", value_features);
}

Launch Shape::launch(const KernelBuilder& kernel, const Geometry& geometry) const {
  Launch launch = kernel.launch(geometry);
  // With no field to bind, the default takes its word, and so needs no kernel of its own.
  for (Argument& argument : launch.arguments) {
    if (scales || !std::holds_alternative<ScalarRef>(argument)) continue;
    Index bits = 0;
    store(&bits, accumulator, default_scale());
    argument = bits;
  }
  return launch;
}

}  // namespace accy::attention
