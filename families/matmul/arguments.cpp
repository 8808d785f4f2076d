#include "families/matmul/arguments.hpp"

#include "families/common/types.hpp"
#include "families/matmul/summation.hpp"

namespace accy::matmul {
namespace {

// The epilogue's argument for an extra or a position.
std::string extra_code(const Shape& shape, std::size_t extra) {
  const std::string_view type = type_info(shape.extras[extra].dtype).kernel_name;
  const std::size_t tensor = kFirstExtra + extra;
  const std::size_t stored = shape.stored_extras().size();
  if (extra < stored) {
    return formatted("place.template read<{}, Math<{}>>(args.e{})", tensor, type, extra);
  }
  std::string position = formatted("place.template position<{}, {}>()", tensor, type);
  if (!shape.origin || !shape.epilogue) return position;
  const int axis = shape.epilogue->positions()[extra - stored].axis;
  return formatted("{} + {}(args.counters[{}]{})", position, type, axis,
                   axis == shape.origin->last_axis ? " - args.setback" : "");
}

// Defines Finished, the type that is converted to c's, and apply_epilogue, which gives lanes of it.
std::string epilogue_code(const Shape& shape) {
  std::string code;
  std::string result = "x";
  if (shape.epilogue) {
    code = shape.epilogue->function("epilogue");
    result = "epilogue<Like<Finished, V>>(x";
    for (std::size_t extra = 0; extra < shape.extras.size(); ++extra) {
      result += ", " + extra_code(shape, extra);
    }
    result += ')';
  }
  const DType finished = shape.epilogue ? shape.epilogue->result_type() : shape.accumulator;
  return formatted(
      "{}\nusing Finished = {};\ntemplate <class V, class A, class P>\n"
      "ACCY_FN auto apply_epilogue(V x, const A& args, const P& place) {{ return {}; }}",
      code, type_info(arithmetic_type(finished)).kernel_name, result);
}

// Whether a wide sum goes unchanged to a 16-bit c, by way of f32.
bool rounds_twice(const Shape& shape) {
  return !shape.scales && !shape.reads_c && !shape.epilogue && shape.sum != DType::f32 &&
         shape.accumulator == DType::f32 && is_floating(shape.c.dtype) &&
         bytes_of(shape.c.dtype) == 2;
}

// What a kernel may assume of a factor of which the host claims `order`.
Order kernel_order(const Matrix& factor, Order order) {
  if (factor.form == Form::real || order == Order::along_outer) return order;
  return order == Order::along_depth ? Order::pairs_along_depth : Order::strided_pairs;
}

}  // namespace

KernelBuilder product_kernel(const Shape& shape, std::string_view file, Order a, Order b,
                             Extents extents) {
  KernelBuilder kernel(shape.device, formatted("matmul/kernels/{}/{}",
                                               shape.device.is_cuda() ? "cuda" : "cpu", file));
  if (extents == Extents::constants) kernel.fix_indices();
  kernel.include("matmul/kernels/constants.hpp")
      .type("InA", shape.a.dtype)
      .type("InB", shape.b.dtype)
      .type("Out", shape.c.dtype)
      .type("Total", shape.sum)
      .type("Acc", shape.accumulator)
      .flag("kChained", may_chain(shape))
      .flag("kChainsVary", shape.chains_vary)
      .flag("kRoundsToOdd", rounds_twice(shape))
      .enumerator("kOrderA", "accy::matmul::Order", kernel_order(shape.a, a))
      .enumerator("kOrderB", "accy::matmul::Order", kernel_order(shape.b, b))
      .enumerator("kFormA", "accy::matmul::Form", shape.a.form)
      .enumerator("kFormB", "accy::matmul::Form", shape.b.form)
      .flag("kHermitian", shape.hermitian)
      .enumerator("kPart", "accy::matmul::Part", shape.part)
      .flag("kScales", shape.scales)
      .flag("kReadsC", shape.reads_c)
      .code(epilogue_code(shape))
      .pointer("a", "const InA", shape.a.buffer)
      .pointer("b", "const InB", shape.b.buffer)
      .pointer("c", "Out", shape.c.buffer);
  // A scalar is converted on every call, so one that is not used is left out.
  const DType scale = shape.complex_scales ? shape.accumulator : part_type(shape.accumulator);
  shape.scales ? kernel.scalar("alpha", scale) : kernel.index("alpha", 1);
  shape.reads_c ? kernel.scalar("beta", scale) : kernel.index("beta", 0);
  kernel.index("m", shape.m())
      .index("n", shape.n())
      .index("k", shape.k())
      .index("slice", shape.slice)
      .index("a_outer", shape.a.row_stride)
      .index("a_depth", shape.a.column_stride)
      .index("b_outer", shape.b.row_stride)
      .index("b_depth", shape.b.column_stride);
  if (shape.chains_vary) kernel.index("chained", is_chained(shape));

  std::vector<Dims> batches{shape.a.batch_strides, shape.b.batch_strides, shape.depth_strides,
                            shape.c.batch_strides};
  Walk plane{{shape.c.rows, shape.c.columns}, {{shape.c.row_stride, shape.c.column_stride}}};
  for (std::size_t i = 0; i < shape.extras.size(); ++i) {
    const Matrix& extra = shape.extras[i];
    if (i < shape.stored_extras().size()) {
      kernel.pointer(formatted("e{}", i), formatted("const {}", type_info(extra.dtype).kernel_name),
                     extra.buffer);
    }
    batches.push_back(extra.batch_strides);
    plane.strides.push_back({extra.row_stride, extra.column_stride});
  }
  if (shape.origin) {
    kernel.pointer("counters", "const i64", shape.origin->counters)
        .index("setback", shape.origin->setback);
  }
  kernel.walk("batches", batch_walk(shape, std::move(batches))).walk("plane", plane);
  return kernel;
}

Walk batch_walk(const Shape& shape, std::vector<Dims> strides) {
  Walk walk{shape.batch, std::move(strides)};
  if (pads_batches(shape)) return walk.plane(-1);
  return walk;
}

void check_argument_count(const Shape& shape) {
  // A split adds a batch axis, and an algorithm a few words of its own.
  const std::size_t axes = shape.batch.size() + 1;
  const std::size_t fixed = 32 + (shape.complex_scales ? 2 : 0) + axes * (kFirstExtra + 1);
  const std::size_t most = (kMaxArgumentWords - fixed) / (axes + 3);
  if (shape.extras.size() > most) {
    fail(ErrorCode::unsupported, "{} extras are past the limit of {} for these batch axes",
         shape.extras.size(), most);
  }
}

}  // namespace accy::matmul
