#include <dlpack/dlpack.h>

#include <type_traits>

#include "tests/harness/harness.hpp"

namespace accy::test {
namespace {

static_assert(!std::is_default_constructible_v<Device> && !std::is_constructible_v<Device, int>);
static_assert(std::is_convertible_v<Buffer&, Tensor> && !std::is_convertible_v<Buffer, Tensor>);
static_assert(!std::is_copy_constructible_v<Buffer> && !std::is_copy_assignable_v<Buffer>);
static_assert(std::is_nothrow_move_constructible_v<Buffer>);

class View : public testing::Test {
 protected:
  std::string text(const Tensor& tensor) const {
    return formatted("{}+{}", Layout::of(tensor), static_cast<float*>(tensor.data()) - data_);
  }

  float data_[24] = {};
  const Tensor cube_ = view(data_, {2, 3, 4});
};

TEST_F(View, IsRowMajorOnTheCpuUnlessTold) {
  EXPECT_EQ(cube_.strides(), (Dims{12, 4, 1}));
  EXPECT_EQ(cube_.device(), cpu());
  EXPECT_EQ(view(data_, {}).size(), 1);
  EXPECT_EQ(view(data_, std::vector<std::size_t>{4}, {-1}, cuda(1)).device(), cuda(1));
  EXPECT_TRUE(view(static_cast<void*>(data_), DType::i32, {1}).writable());
  EXPECT_FALSE(view(static_cast<const void*>(data_), DType::i32, {1}).writable());
  EXPECT_FALSE(view(static_cast<const float*>(data_), {2, 2}).transpose().writable());
}

TEST_F(View, AScalarWithStridesKeepsItsType) {
  EXPECT_EQ(text(view(data_, {}, {})), "f32[]+0");
  EXPECT_EQ(text(view(data_, {}, {}, cuda())), "f32[]+0");
  EXPECT_EQ(text(view(data_, DType::i32, {}, {})), "i32[]+0");
}

TEST_F(View, RefusesWhatCannotBeAddressed) {
  constexpr Index kHuge = Index{1} << 62;
  expect_refusal([&] { view(data_, {2, -1}); }, {"[2, -1]", "negative"});
  expect_refusal([&] { view(data_, {2, 2}, {1}); }, {"2 strides"});
  expect_refusal([&] { view(data_, std::vector(65, 1)); }, {"rank 65", "64"});
  expect_refusal([&] { view(data_, {kHuge, kHuge}, {0, 0}); }, {"limit"});
  expect_refusal([&] { view(data_, {3}, {-kHuge * 2}); }, {"limit"});
  expect_refusal([&] { view(data_, static_cast<DType>(200), {1}); }, {"200"});
  EXPECT_EQ(view(data_, std::vector(64, 1)).rank(), 64);
}

TEST_F(View, Slices) {
  EXPECT_EQ(text(cube_.slice(1, 1, 3)), "f32[2, 2, 4]@[12, 4, 1]+4");
  EXPECT_EQ(text(cube_.slice(-1, 1, 4, 2)), "f32[2, 3, 2]@[12, 4, 2]+1");
  EXPECT_EQ(text(cube_.slice(2, 3, -1, -1)), "f32[2, 3, 4]@[12, 4, -1]+3");
  EXPECT_EQ(cube_.slice(0, 2, 2).size(), 0);
  expect_refusal([&] { cube_.slice(0, 0, 3); }, {"0 to 3", "axis 0"});
  expect_refusal([&] { cube_.slice(0, 0, 1, 0); }, {"steps of 0"});
  expect_refusal([&] { cube_.slice(3, 0, 1); }, {"axis 3"});
}

TEST_F(View, OfQuantisedWeightsIsWholeBlocks) {
  std::uint8_t bytes[3 * 2 * 18] = {};
  const Tensor weights = view(static_cast<void*>(bytes), DType::q4_0, {3, 64});
  EXPECT_EQ(Layout::of(weights.transpose()).reach().bytes(), 108);
  EXPECT_EQ(to_string(Layout::of(weights.transpose())), "q4_0[64, 3]@[1, 64]");
  EXPECT_EQ(weights.slice(0, 2, 3).slice(1, 32, 64).data(), bytes + 90);
  EXPECT_EQ(Layout::of(weights.slice(0, 2, -1, -1)).reach().begin, -72);
  EXPECT_EQ(weights.reshape({-1, 32}).shape(), (Dims{6, 32}));
  expect_refusal([&] { view(nullptr, DType::q4_k, {3, 576}); }, {"q4_k[3, 576]", "256"});
  expect_refusal([&] { view(nullptr, DType::q4_0, {3, 32}, {40, 1}); }, {"axis 0", "32"});
  expect_refusal([&] { weights.slice(1, 16, 48); }, {"cuts through"});
  expect_refusal([&] { weights.slice(1, 0, 64, 2); }, {"cuts through"});
  expect_refusal([&] { weights.reshape({12, 16}); }, {"whole blocks"});
}

TEST_F(View, Transposes) {
  EXPECT_EQ(text(cube_.transpose()), "f32[4, 3, 2]@[1, 4, 12]+0");
  EXPECT_EQ(text(cube_.transpose(-1, -2)), "f32[2, 4, 3]@[12, 1, 4]+0");
  EXPECT_EQ(text(cube_.transpose({1, 2, 0})), "f32[3, 4, 2]@[4, 1, 12]+0");
  expect_refusal([&] { cube_.transpose({0, 1, 1}); }, {"each axis"});
}

TEST_F(View, ReshapesWhereNoCopyIsNeeded) {
  EXPECT_EQ(text(cube_.reshape({4, -1})), "f32[4, 6]+0");
  EXPECT_EQ(text(cube_.slice(2, 0, 2).reshape({6, 2})), "f32[6, 2]@[4, 1]+0");
  EXPECT_EQ(text(cube_.slice(2, 0, 4, 2).reshape({3, 4})), "f32[3, 4]@[8, 2]+0");
  EXPECT_EQ(text(cube_.transpose().reshape({2, 2, 3, 2})), "f32[2, 2, 3, 2]@[2, 1, 4, 12]+0");
  EXPECT_EQ(view(data_, {}).reshape({1, 1}).rank(), 2);
  expect_refusal([&] { cube_.transpose().reshape({24}); }, {"without a copy"});
  expect_refusal([&] { cube_.reshape({5, -1}); }, {"[5, -1]"});
  expect_refusal([&] { cube_.reshape({-1, -1}); }, {"negative"});
}

TEST_F(View, TakesADlTensor) {
  std::int64_t shape[] = {2, 3};
  std::int64_t strides[] = {1, 2};
  DLTensor tensor{data_, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, nullptr, 8};
  EXPECT_EQ(text(view(tensor)), "f32[2, 3]+2");
  tensor.strides = strides;
  tensor.device = {kDLCUDA, 1};
  tensor.dtype = {kDLBfloat, 16, 1};
  EXPECT_EQ(text(view(tensor)), "bf16[2, 3]@[1, 2]+2");
  EXPECT_EQ(view(tensor).device(), cuda(1));
  tensor.dtype = {kDLComplex, 32, 1};
  expect_error([&] { view(tensor); }, ErrorCode::unsupported, {"32 bits"});
}

TEST(Outputs, HaveNumpysShapesAndTypesOnTheInputsDevice) {
  const Tensor x = view(nullptr, DType::u8, {2, 5}, {1, 2}, cuda(1));
  const std::vector<Tensor> top = outputs_of(TopK{.k = 3}, {x});
  ASSERT_EQ(top.size(), 2);
  EXPECT_EQ(to_string(Layout::of(top[0])), "u8[2, 3]");
  EXPECT_EQ(to_string(Layout::of(top[1])), "i64[2, 3]");
  EXPECT_EQ(top[1].device(), cuda(1));
  EXPECT_EQ(outputs_of(Scan{}, {x})[0].dtype(), DType::u64);
  EXPECT_EQ(outputs_of(Scan{}, {x}, DType::f32)[0].dtype(), DType::f32);
  expect_refusal([&] { outputs_of(Matmul{}, {x, x}); }, {"accy matmul", "[2, 5]"});
  expect_refusal([&] { outputs_of(Einsum{"->"}, {}); }, {"inputs, not 0"});
}

TEST(Outputs, ResultTypeIsNumpysInAnyOrder) {
  const auto of = [](DType dtype) { return view(nullptr, dtype, {}); };
  EXPECT_EQ(result_type({of(DType::i8), of(DType::u8)}), DType::i16);
  EXPECT_EQ(result_type({of(DType::i32), of(DType::f32)}), DType::f64);
  EXPECT_EQ(result_type({of(DType::i8), of(DType::u8), of(DType::f16)}), DType::f16);
}

}  // namespace
}  // namespace accy::test
