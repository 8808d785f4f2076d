// Keys, choices and workspace, on devices that need not be here.
#include "jit/backend.hpp"
#include "runtime/plan/analysis.hpp"
#include "runtime/plan/lower.hpp"
#include "tests/families/sort/calls.hpp"

namespace accy::sort {
namespace {

using testing::StartsWith;

constexpr const char* kProfiles[] = {"x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64", "sm_75",
                                     "sm_80",     "sm_86",     "sm_90",     "sm_120"};

Signature signature_of(const OwnedOp& op, const std::vector<Layout>& layouts,
                       const DeviceInfo& device) {
  return Signature::of_layouts(find_family(builtin_families(), op.view().name), op.view(), layouts,
                               device);
}

Signature signature_of(const RowsCall& call, const DeviceInfo& device) {
  Signature signature = signature_of(call.op(), call.layouts(), device);
  const int inputs = static_cast<int>(signature.operands.size()) / 2;
  for (int input = 0; call.in_place && input < inputs; ++input) {
    EXPECT_TRUE(signature.try_in_place(input, inputs + input));
  }
  return signature;
}

std::string choice(const RowsCall& call, std::string_view profile) {
  const DeviceInfo device = describe_architecture(profile);
  const Signature signature = signature_of(call, device);
  return Analysis(signature, device).ranked().front()->name;
}

Index scratch_bytes(const Signature& signature, const DeviceInfo& device) {
  const Analysis analysis(signature, device);
  return lower(analysis, *analysis.ranked().front()).scratch_bytes;
}

// Users' tables hold these. To change one, raise the families' version.
TEST(SortCatalog, TuningKeysAreFrozen) {
  const DeviceInfo device = describe_architecture("sm_90");
  const auto key_of = [&](const OwnedOp& op, const std::vector<Layout>& layouts) {
    const Signature signature = signature_of(op, layouts, device);
    EXPECT_EQ(signature.family->info().version, 1U);
    const ProblemKey key = Analysis(signature, device).problem_key();
    return formatted("{}; {}; {}", key.operation, key.dtype, Dims(key.extents));
  };
  const Layout keys = Layout::row_major(DType::f32, {2, 3, 50});
  const Layout wide = Layout::row_major(DType::i64, {2, 3, 50});
  EXPECT_EQ(key_of(Sort{}, {keys, keys}), "values=0 axis=contiguous; f32; [6, 50]");
  EXPECT_EQ(key_of(Sort{.descending = true}, {keys, wide}),
            "values=0 axis=contiguous; f32; [6, 50]");
  EXPECT_EQ(key_of(Sort{.axis = 1}, {wide, keys, wide, keys}),
            "values=4 axis=strided; i64; [100, 3]");
  EXPECT_EQ(key_of(Argsort{}, {keys, wide}), "indices=8 axis=contiguous; f32; [6, 50]");
}

TEST(SortCatalog, ModelsChooseBySize) {
  for (const char* profile : kProfiles) {
    SCOPED_TRACE(profile);
    const bool cuda = describe_architecture(profile).is_cuda();
    EXPECT_THAT(choice({.rows = 1 << 20, .length = 16}, profile),
                StartsWith(cuda ? "warp" : "lanes"));
    EXPECT_THAT(choice({.rows = 4096, .length = 2000}, profile),
                StartsWith(cuda ? "block" : "quick"));
    EXPECT_THAT(choice({.length = 1 << 24}, profile), StartsWith(cuda ? "onesweep" : "quick"));
    EXPECT_THAT(choice({.key = DType::u8, .length = 1 << 24}, profile), StartsWith("count"));
    EXPECT_THAT(choice({.form = Form::values, .key = DType::u16, .length = 1 << 24}, profile),
                StartsWith(cuda ? "onesweep" : "radix"));
  }
}

TEST(SortCatalog, ShortRowsTakeTheSmallestNetwork) {
  for (const char* profile : {"x86-64-v2", "x86-64-v3", "aarch64"}) {
    for (Index rows = 100; rows < 100'000; rows += rows / 4) {
      EXPECT_EQ(choice({.form = Form::indices, .rows = rows, .length = 8}, profile), "lanes_8")
          << profile << ", " << rows;
    }
  }
}

TEST(SortCatalog, NoSizeFallsToTheLastResort) {
  for (const char* profile : kProfiles) {
    for (const DType dtype : {DType::u8, DType::f32, DType::f64}) {
      for (const Form form : {Form::keys, Form::values, Form::indices}) {
        for (Index length = 3; length < Index{1} << 34; length *= 5) {
          EXPECT_NE(choice({form, dtype, DType::i64, 64, length}, profile), "merge")
              << profile << ", " << length;
        }
      }
    }
  }
}

TEST(SortCatalog, WorkspaceIsAboutOneCopy) {
  constexpr Index kLength = Index{1} << 26;
  for (const char* profile : kProfiles) {
    const DeviceInfo device = describe_architecture(profile);
    for (const DType dtype : {DType::f32, DType::u64}) {
      for (const Form form : {Form::keys, Form::values}) {
        const RowsCall call{
            .form = form, .key = dtype, .value = dtype, .length = kLength, .in_place = true};
        const Index data = kLength * bytes_of(dtype) * (form == Form::keys ? 1 : 2);
        EXPECT_LE(scratch_bytes(signature_of(call, device), device), data + data / 10) << profile;
      }
    }
  }
}

// The data is the keys with their values or indices. The tuner may choose any candidate.
void expect_about_one_copy(const RowsCall& call, const DeviceInfo& device) {
  const Index value_bytes = call.form == Form::keys ? 0 : bytes_of(call.value);
  const Index keys = call.rows * call.length * bytes_of(call.key);
  const Index data = keys + call.rows * call.length * value_bytes;
  const Signature signature = signature_of(call, device);
  const Analysis analysis(signature, device);
  EXPECT_NE(analysis.ranked().front()->name, "merge") << to_string(signature);
  for (const auto* candidate : analysis.ranked()) {
    if (candidate->name == "merge") continue;
    // One row of wide keys has nowhere else to keep them, unless its indices travel narrowed.
    const bool keys_twice = call.form == Form::indices && call.rows == 1 &&
                            bytes_of(call.key) > 2 &&
                            (value_bytes == 4 || candidate->name == "onesweep_long");
    EXPECT_LE(lower(analysis, *candidate).scratch_bytes, data + data / 10 + (keys_twice ? keys : 0))
        << candidate->name << " on " << to_string(signature);
  }
}

TEST(SortCatalog, CudaWorkspaceIsAboutOneCopyInEveryForm) {
  for (const char* profile : {"sm_75", "sm_90"}) {
    SCOPED_TRACE(profile);
    const DeviceInfo device = describe_architecture(profile);
    for (const DType key : {DType::u8, DType::f16, DType::f32, DType::u64}) {
      for (const auto& [rows, length] :
           {std::pair<Index, Index>{1, 1 << 26}, {1, Index{1} << 31}, {2, 1 << 25}, {6000, 9000}}) {
        for (RowsCall call : {RowsCall{.in_place = true}, RowsCall{.form = Form::values},
                              RowsCall{.form = Form::values, .value = DType::u8, .in_place = true},
                              RowsCall{.form = Form::indices, .value = DType::i32},
                              RowsCall{.form = Form::indices, .value = DType::i64}}) {
          call.key = key;
          call.rows = rows;
          call.length = length;
          expect_about_one_copy(call, device);
        }
      }
    }
  }
}

TEST(SortCatalog, TheCpuNeedsAtMostOneCopyAtAnySize) {
  const DeviceInfo device = describe_architecture("x86-64-v3");
  for (const DType key : {DType::u8, DType::f16, DType::f32, DType::u64}) {
    for (const auto& [form, value] : {std::pair{Form::keys, DType::u8},
                                      {Form::values, DType::u8},
                                      {Form::values, DType::i32},
                                      {Form::values, DType::i64},
                                      {Form::indices, DType::i32},
                                      {Form::indices, DType::i64}}) {
      for (const Index length : {10'000'000, 100'000'000}) {
        const Signature signature = signature_of({form, key, value, 1, length}, device);
        const Analysis analysis(signature, device);
        const Index data = length * (bytes_of(key) + (form == Form::keys ? 0 : bytes_of(value)));
        for (const auto* candidate : analysis.ranked()) {
          if (candidate->name == "merge") continue;
          EXPECT_LE(lower(analysis, *candidate).scratch_bytes, data + (1 << 20))
              << candidate->name << " of " << to_string(key) << " with " << to_string(value);
        }
      }
    }
  }
}

TEST(SortCatalog, StridedInputsNeedNoMoreWorkspace) {
  const DeviceInfo device = describe_architecture("x86-64-v3");
  const Layout strided{DType::f32, {100'000}, {3}};
  const Layout dense = Layout::row_major(DType::f32, {100'000});
  EXPECT_EQ(scratch_bytes(signature_of(Sort{}, {strided, dense}, device), device),
            scratch_bytes(signature_of(Sort{}, {dense, dense}, device), device));
}

}  // namespace
}  // namespace accy::sort
