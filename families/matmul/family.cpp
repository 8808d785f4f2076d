// The ops matmul, syrk, herk and matmul-topk, which share one problem and its kernels.
#include "families/common/types.hpp"
#include "families/matmul/arguments.hpp"
#include "families/matmul/rules.hpp"
#include "families/matmul/topk/problem.hpp"

namespace accy::matmul {
namespace {

// Lone matrices, batches, and the sizes just past those where a gram kernel stops fitting: 33, 65
// and 129, or for complex numbers 17, 33 and 65.
constexpr std::string_view kSyrkGrid =
    "f32:NxK --grid N=16..4096,K=16..4096\n"
    "f32:BxNxK --grid B=8..32768:8,N=16..256,K=16..4096:4,BNK=1..134217728,BNN=1..134217728\n"
    "f32:BxNxK --grid B=1..32768:8,N=33..129:1.98,K=16..4096:4,BNK=1..134217728,BNN=1..134217728\n"
    "f32:KxN --trans --grid N=16..4096,K=16..4096\n"
    "f32:BxKxN --trans --grid "
    "B=8..32768:8,N=16..256,K=16..4096:4,BNK=1..134217728,BNN=1..134217728\n"
    "f32:BxKxN --trans --grid "
    "B=1..32768:8,N=33..129:1.98,K=16..4096:4,BNK=1..134217728,BNN=1..134217728";
constexpr std::string_view kHerkGrid =
    "c64:NxK --grid N=16..4096,K=16..4096\n"
    "c64:BxNxK --grid B=8..32768:8,N=16..256,K=16..4096:4,BNK=1..134217728,BNN=1..134217728\n"
    "c64:BxNxK --grid B=1..32768:8,N=17..65:1.96,K=16..4096:4,BNK=1..134217728,BNN=1..134217728\n"
    "c64:KxN --trans --grid N=16..4096,K=16..4096\n"
    "c64:BxKxN --trans --grid "
    "B=8..32768:8,N=16..256,K=16..4096:4,BNK=1..134217728,BNN=1..134217728\n"
    "c64:BxKxN --trans --grid "
    "B=1..32768:8,N=17..65:1.96,K=16..4096:4,BNK=1..134217728,BNN=1..134217728";

Role factor_role(std::string name, Scalar alpha) {
  return {std::move(name),
          classify(alpha) == ScalarClass::zero ? Role::Access::unused : Role::Access::read};
}

Role output_role(Scalar beta) {
  return {"c", classify(beta) == ScalarClass::zero ? Role::Access::write : Role::Access::update};
}

void expect_real_scales(const Matmul& op, std::string_view why) {
  for (const auto& [name, value] : {std::pair("alpha", op.alpha), std::pair("beta", op.beta)}) {
    if (value.imag() != 0)
      refuse("{} is complex, {}{:+}j, but {}", name, value.as<double>(), value.imag(), why);
  }
}

// For a call with a quantised factor.
void expect_real_call(const Matmul& op, std::span<const Layout> tensors) {
  expect_real_scales(op, "a factor is quantised");
  for (const Layout& tensor : tensors) {
    if (is_complex(tensor.dtype)) refuse("{} is complex, but a factor is quantised", tensor);
  }
}

// Refuses a result whose imaginary part c has no room for.
void check_output(const Matmul& op, const Layout& a, const Layout& b, const Layout& c) {
  if (!op.epilogue.empty() || is_complex(c.dtype)) return;
  expect_no_imaginary_loss("a", a, "c", c);
  expect_no_imaginary_loss("b", b, "c", c);
  if (has_complex_scale(op)) expect_real_scales(op, formatted("c is real, {}", c));
}

// Complex if a scale or an extra is.
DType result_type(const Matmul& op, DType product, std::span<const Layout> extras = {}) {
  for (const Layout& extra : extras) {
    if (is_complex(extra.dtype)) product = promoted_type(product, extra.dtype);
  }
  if (!has_complex_scale(op)) return product;
  return promoted_type(product, is_inexact(product) ? DType::c64 : DType::c128);
}

// Refuses an alpha or beta that the accumulator cannot hold.
void check_scalars(const Matmul& op, DType accumulator) {
  for (const auto& [name, value] : {std::pair("alpha", op.alpha), std::pair("beta", op.beta)}) {
    if (is_inexact(accumulator) || classify(value) != ScalarClass::fractional) continue;
    refuse("{} is {}, but the sums are of type {}; use a whole number or a floating-point c", name,
           value.as<double>(), accumulator);
  }
}

Problem product_problem(const Shape& shape, ProblemKey key, bool allows_tf32) {
  check_argument_count(shape);
  Catalog<Shape> catalog(shape, std::move(key));
  offer_vendor(catalog, allows_tf32);
  (shape.device.is_cuda() ? offer_cuda_algorithms : offer_cpu_algorithms)(catalog);
  return catalog.take();
}

std::vector<Role> roles(const Matmul& op, std::size_t tensors) {
  if (tensors < kFixedTensors) refuse("takes a, b, extras..., c, but got {} tensors", tensors);
  std::vector<Role> roles{factor_role("a", op.alpha), factor_role("b", op.alpha)};
  for (std::size_t extra = 0; extra < tensors - kFixedTensors; ++extra) {
    roles.push_back({formatted("e{}", extra)});
  }
  roles.push_back(output_role(op.beta));
  return roles;
}

void check(const Matmul& op, std::span<const Layout> tensors) {
  const Layout& a = tensors[0];
  const Layout& b = tensors[1];
  const Layout& c = tensors.back();
  if (a.dtype == DType::boolean && b.dtype == DType::boolean) {
    refuse("bool cannot be multiplied by bool: a is {}, b is {}", a, b);
  }
  if (const Dims shape = result_shape(a, b); c.shape != shape) {
    refuse("c is {}, but a @ b has shape {}: a is {}, b is {}", c, shape, a, b);
  }

  const std::size_t extras = tensors.size() - kFixedTensors;
  if (extras > 0 && op.epilogue.empty()) {
    refuse("got {} tensors, but takes only a, b and c without an epilogue", tensors.size());
  }
  for (std::size_t extra = 0; extra < extras; ++extra) {
    expect_kinds(formatted("e{}", extra), tensors[2 + extra], kNumberKinds);
    if (!broadcast_strides(tensors[2 + extra], c.shape)) {
      refuse("e{} is {}, which does not broadcast to c, {}", extra, tensors[2 + extra], c);
    }
  }

  if (is_quantized(a.dtype) || is_quantized(b.dtype)) expect_real_call(op, tensors);
  check_output(op, a, b, c);
  check_scalars(op, accumulator_of(op, tensors));
  parse_epilogue(op, tensors);
}

Problem analyze(const Matmul& op, Request& request) {
  const Shape shape = matmul_shape(request);
  return product_problem(shape, matmul_key(shape), op.tf32);
}

std::vector<Layout> outputs(const Matmul& op, std::span<const Layout> inputs,
                            std::optional<DType> dtype) {
  if (inputs.size() < 2) refuse("takes the inputs a, b, extras..., but got {}", inputs.size());
  const DType usual =
      result_type(op, promoted_type(inputs[0].dtype, inputs[1].dtype), inputs.subspan(2));
  return {Layout::row_major(dtype.value_or(usual), result_shape(inputs[0], inputs[1]))};
}

std::vector<Role> roles(const Syrk& op, std::size_t tensors) {
  if (tensors != 2) refuse("takes a and c, but got {} tensors", tensors);
  return {factor_role("a", op.alpha), output_role(op.beta)};
}

void check(const Syrk& op, std::span<const Layout> tensors) {
  const Layout& a = tensors[0];
  const Layout& c = tensors[1];
  if (a.dtype == DType::boolean) refuse("bool cannot be multiplied: a is {}", a);
  if (const Dims shape = result_shape(op, a); c.shape != shape) {
    refuse("c is {}, but {} has shape {}: a is {}", c, op.trans ? "a.T @ a" : "a @ a.T", shape, a);
  }
  check_output(product_of(op), a, a, c);
  check_scalars(product_of(op), accumulator_type(a.dtype, c.dtype));
}

Problem analyze(const Syrk& op, Request& request) {
  const Shape shape = syrk_shape(op, request, /*conjugates=*/false);
  return product_problem(shape, syrk_key(op, shape), /*allows_tf32=*/false);
}

std::vector<Layout> outputs(const Syrk& op, std::span<const Layout> inputs,
                            std::optional<DType> dtype) {
  if (inputs.size() != 1) refuse("takes the one input a, but got {}", inputs.size());
  const DType usual = result_type(product_of(op), inputs[0].dtype);
  return {Layout::row_major(dtype.value_or(usual), result_shape(op, inputs[0]))};
}

std::vector<Role> roles(const Herk& op, std::size_t tensors) { return roles(as_syrk(op), tensors); }

void check(const Herk& op, std::span<const Layout> tensors) {
  expect_real_scales(product_of(as_syrk(op)), "a Hermitian result needs a real one");
  check(as_syrk(op), tensors);
}

Problem analyze(const Herk& op, Request& request) {
  const Shape shape = syrk_shape(as_syrk(op), request, /*conjugates=*/true);
  return product_problem(shape, syrk_key(as_syrk(op), shape), /*allows_tf32=*/false);
}

std::vector<Layout> outputs(const Herk& op, std::span<const Layout> inputs,
                            std::optional<DType> dtype) {
  return outputs(as_syrk(op), inputs, dtype);
}

// The product's shape, with k along the last axis. Refuses a bad k.
Dims selected_shape(const MatmulTopK& op, const Layout& a, const Layout& b) {
  Dims shape = result_shape(a, b);
  if (shape.empty()) refuse("a @ b has no axis to select along: a is {}, b is {}", a, b);
  Index& length = shape[shape.size() - 1];
  if (op.k < 0 || op.k > length) {
    refuse("k must be from 0 to {}, the length of the rows of a @ b: a is {}, b is {}, k is {}",
           length, a, b, op.k);
  }
  length = op.k;
  return shape;
}

std::vector<Role> roles(const MatmulTopK& op, std::size_t tensors) {
  if (tensors <= kFixedTensors) {
    refuse("takes a, b, extras..., values, indices, but got {} tensors", tensors);
  }
  std::vector<Role> all = roles(product_of(op), tensors - 1);
  all.back().name = "values";
  all.push_back({"indices", Role::Access::write});
  return all;
}

void check(const MatmulTopK& op, std::span<const Layout> tensors) {
  const Layout& a = tensors[0];
  const Layout& b = tensors[1];
  const Layout& values = tensors[tensors.size() - 2];
  const Layout& indices = tensors.back();
  const Dims shape = selected_shape(op, a, b);
  for (const auto& [name, output] : {std::pair("values", values), std::pair("indices", indices)}) {
    if (output.shape == shape) continue;
    refuse("{0} must have the shape {1}: a is {2}, b is {3}, k is {4}, {0} is {5}", name, shape, a,
           b, op.k, output);
  }
  if (tensors.size() > kFixedTensors + 1 && op.epilogue.empty()) {
    refuse("got {} tensors, but takes only a, b, values and indices without an epilogue",
           tensors.size());
  }
  expect_kinds("values", values, kRealKinds);
  expect_index_type("indices", indices);

  std::vector<Layout> product = product_layouts(tensors);
  const Dims scores = product.back().shape;
  double count = 1;
  for (const Index size : scores) count *= double(size);
  if (count > double(kMaxBytes)) refuse("a @ b, of shape {}, has too many elements", scores);
  if (indices.dtype == DType::i32 && scores[scores.size() - 1] - 1 > INT32_MAX) {
    refuse("indices is {}, but i32 cannot count the rows of a @ b, {}; use i64", indices, scores);
  }
  if (count > 0) product.back() = Layout::row_major(values.dtype, scores);
  check(product_of(op), product);
}

Problem analyze(const MatmulTopK& /*op*/, Request& request) {
  const Search search(request);
  Catalog<Search> catalog(search, search.key());
  if (!request.device.is_cuda()) offer_fused(catalog);
  offer_tiles(catalog);
  return catalog.take();
}

// A given type is that of the values.
std::vector<Layout> outputs(const MatmulTopK& op, std::span<const Layout> inputs,
                            std::optional<DType> dtype) {
  if (inputs.size() < 2) refuse("takes the inputs a, b, extras..., but got {}", inputs.size());
  const Dims shape = selected_shape(op, inputs[0], inputs[1]);
  return {Layout::row_major(dtype.value_or(promoted_type(inputs[0].dtype, inputs[1].dtype)), shape),
          Layout::row_major(DType::i64, shape)};
}

// A vector has only k, and c then lacks its other axis.
template <std::size_t Outputs, class Op>
std::vector<Dims> labels(const Op& /*op*/, std::span<const Layout> tensors) {
  const int a = tensors[0].rank();
  const int b = tensors[1].rank();
  Dims c;
  for (const Index label : labels_from_end(std::max({a, b, 2}))) {
    if (!(label == -2 && a == 1) && !(label == -1 && b == 1)) c.push_back(label);
  }
  std::vector<Dims> all{labels_from_end(a, {{-1, 'k'}}),
                        labels_from_end(b, {{b == 1 ? -1 : -2, 'k'}})};
  for (const Layout& extra : tensors.first(tensors.size() - Outputs).subspan(2)) {
    all.push_back(last_labels(c, extra.rank()));
  }
  return all;
}

}  // namespace

const Family* make_matmul_family() {
  return new FamilyOf<Matmul>(
      {.summary = "A B [EXTRA...]: epilogue(alpha * a @ b + beta * c), with NumPy's matmul shapes",
       .grid = "f32:MxK f32:KxN --grid M=1..4096,N=16..4096,K=16..4096,MNK=16384..4294967296",
       .updated_output = "c",
       .kinds = kNumberKinds | kQuantizedKinds},
      {roles, check, analyze, outputs, labels<1>}, matmul_testing());
}

const Family* make_syrk_family() {
  return new FamilyOf<Syrk>({.summary = "A: a half or all of alpha * a @ a.T + beta * c, batched",
                             .grid = kSyrkGrid,
                             .updated_output = "c",
                             .kinds = kNumberKinds},
                            {roles, check, analyze, outputs, labels_of_any_shapes<1>},
                            syrk_testing());
}

const Family* make_herk_family() {
  return new FamilyOf<Herk>({.summary = "A: a half or all of alpha * a @ a.H + beta * c, batched",
                             .grid = kHerkGrid,
                             .updated_output = "c",
                             .kinds = kNumberKinds},
                            {roles, check, analyze, outputs, labels_of_any_shapes<1>},
                            herk_testing());
}

const Family* make_matmul_topk_family() {
  return new FamilyOf<MatmulTopK>(
      {.summary =
           "A B [EXTRA...]: the k greatest in each row of epilogue(a @ b), and their indices",
       .grid = "f32:MxD f32:DxN --k 10 --grid M=1..1024:4,N=256..65536:4,D=16..1024:4,"
               "MND=16384..1073741824",
       .kinds = kRealKinds | kQuantizedKinds,
       .size_field = "k"},
      {roles, check, analyze, outputs, labels<2>}, matmul_topk_testing());
}

}  // namespace accy::matmul
