#include "jit/cuda/locate.hpp"

#include <algorithm>
#include <cstdlib>

#include "jit/cuda/cuda.hpp"
#include "support/file.hpp"
#include "tests/harness/harness.hpp"
#include "tests/jit/cuda/own_process.hpp"

namespace accy::test {
namespace {

namespace fs = std::filesystem;
using jit_cuda::choose_nvrtc;

fs::path plant_nvrtc(const fs::path& folder, int major) {
  fs::create_directories(folder);
  fs::path file = folder / formatted("libnvrtc.so.{}", major);
  write_file(file, "not really a library");
  return file;
}

TEST(LocateNvrtc, PrefersOneThatTheDriverCanServe) {
  const TemporaryFolder root;
  const std::vector<fs::path> folders = {root.path() / "none", root.path() / "a",
                                         root.path() / "b"};
  const fs::path newer = plant_nvrtc(folders[1], 13);
  EXPECT_EQ(choose_nvrtc(folders, 12), newer);
  const fs::path older = plant_nvrtc(folders[2], 12);
  EXPECT_EQ(choose_nvrtc(folders, 12), older);
  EXPECT_EQ(choose_nvrtc(folders, 13), newer);
  EXPECT_EQ(choose_nvrtc(folders, std::nullopt), newer);
}

TEST(LocateCublas, TakesTheDriversMajorVersionAndNoNewerOne) {
  using testing::ElementsAre;
  EXPECT_THAT(jit_cuda::library_files("cublas", 12), ElementsAre("libcublas.so.12"));
  EXPECT_THAT(jit_cuda::library_files("cublas", 13),
              ElementsAre("libcublas.so.13", "libcublas.so.12"));
}

TEST(LocateNvrtc, ListsThePlacesTried) {
  const TemporaryFolder root;
  const std::vector<fs::path> folders = {root.path() / "one", root.path() / "two"};
  expect_error([&] { choose_nvrtc(folders, 13); }, ErrorCode::unavailable,
               {"NVRTC", "CUDA_HOME", folders[0], folders[1]});
}

TEST(LocateNvrtc, SearchesTheToolkitTheLoaderAndTheWheelsInOrder) {
  if (!in_own_process({{"LD_LIBRARY_PATH", "/accy/loader"}, {"CUDA_HOME", "/accy/toolkit"}}))
    return;
  const TemporaryFolder root;
  const fs::path venv = root.path() / "venv/lib/python3.12/site-packages";
  const fs::path on_path = root.path() / "usr/lib/python3/dist-packages";
  fs::create_directories(venv);
  fs::create_directories(on_path);
  setenv("VIRTUAL_ENV", (root.path() / "venv").c_str(), 1);
  setenv("PATH", (root.path() / "usr/bin").c_str(), 1);

  const std::vector<fs::path> folders = jit_cuda::nvrtc_folders();
  auto rest = folders.begin();
  for (const fs::path& expected : {fs::path("/accy/toolkit/lib64"), fs::path("/accy/loader"),
                                   fs::path("/usr/local/cuda/lib64"), venv / "nvidia/cu13/lib",
                                   venv / "nvidia/cuda_nvrtc/lib", on_path / "nvidia/cu13/lib"}) {
    rest = std::find(rest, folders.end(), expected);
    ASSERT_NE(rest, folders.end()) << expected;
  }
}

TEST(LocateNvrtc, ALibraryThatDoesNotLoadIsNamed) {
  if (!in_own_process()) return;
  const TemporaryFolder toolkit;
  const fs::path file = plant_nvrtc(toolkit.path() / "lib", 12);
  setenv("CUDA_HOME", toolkit.path().c_str(), 1);
  expect_error([] { jit_cuda::compiler().compile({"empty", ""}, "sm_90"); }, ErrorCode::unavailable,
               {file});
}

}  // namespace
}  // namespace accy::test
