// Past the resident products, a module goes once nothing can run it any more.
#include "jit/cuda/binary.hpp"
#include "jit/cuda/module.hpp"
#include "tests/jit/cuda/fixture.hpp"
#include "tests/jit/cuda/module_count.hpp"
#include "tests/jit/cuda/own_process.hpp"

namespace accy::test {
namespace {

class CudaUnloading : public CudaTest {
 protected:
  // Each is another product, and adds 1 to its argument.
  std::shared_ptr<const Kernel> load_another(CUstream stream = nullptr) {
    const std::string ptx = formatted(R"(// {}
      .version 8.0
      .target sm_75
      .address_size 64
      .visible .entry kernel(.param .u64 x) {{
        .reg .u64 %address;
        ld.param.u64 %address, [x];
        red.global.add.u32 [%address], 1;
        ret;
      }})",
                                      ++products_);
    return gpu.load("kernel", jit_cuda::Binary{"", "sm_75", ptx, ""}.pack(), stream);
  }

  void increment(const Kernel& kernel, const DeviceInts& x, CUstream stream) {
    gpu.submit(Steps([&](Queue& queue) { queue.launch(kernel, {}, std::array{word(x.data())}); }),
               stream);
  }

  void load_the_residents() {
    count_modules();
    for (std::size_t i = 0; i < jit_cuda::kMostResidentBinaries; ++i) load_another();
  }
  static int transients() { return loaded_modules - int{jit_cuda::kMostResidentBinaries}; }

 private:
  int products_ = 0;
};

TEST_F(CudaUnloading, AModuleGoesOnlyAfterItsLaunchesOnEveryStream) {
  if (!in_own_process()) return;
  load_the_residents();
  EXPECT_EQ(transients(), 0);
  CUstream second = make_stream();
  CUstream first = make_stream();
  const DeviceInts x(gpu, {0});
  const DeviceInts y(gpu, {0});
  auto kernel = load_another();
  increment(*kernel, y, first);
  increment(*kernel, x, second);
  EXPECT_EQ(y.read(first), Ints{1});
  kernel = nullptr;

  kernel = load_another();
  EXPECT_EQ(transients(), 2) << "its launch on the other stream has not run";
  EXPECT_EQ(x.read(second), Ints{1});
  load_another();
  EXPECT_EQ(transients(), 2) << "the one that is held, and the newest";
  increment(*kernel, x, second);
  EXPECT_EQ(x.read(second), Ints{2});
}

TEST_F(CudaUnloading, ACapturedModuleStaysAndNoCaptureIsSpoilt) {
  if (!in_own_process()) return;
  load_the_residents();
  CUstream stream = make_stream();
  CUstream other = make_stream();
  const DeviceInts x(gpu, {0});
  const DeviceInts y(gpu, {0});
  ASSERT_CUDA(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  increment(*load_another(stream), x, stream);
  for (int i = 0; i < 20; ++i) increment(*load_another(other), y, other);
  CUgraph graph = nullptr;
  ASSERT_CUDA(cuStreamEndCapture(stream, &graph));
  EXPECT_EQ(y.read(other), Ints{20});
  load_another();
  EXPECT_EQ(transients(), 2) << "the graph's, and the newest";

  CUgraphExec exec = nullptr;
  ASSERT_CUDA(cuGraphInstantiateWithFlags(&exec, graph, 0));
  ASSERT_CUDA(cuGraphLaunch(exec, stream));
  EXPECT_EQ(x.read(stream), Ints{1});
}

}  // namespace
}  // namespace accy::test
