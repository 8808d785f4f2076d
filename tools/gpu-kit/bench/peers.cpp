#include "tools/gpu-kit/bench/peers.hpp"

#include "runtime/family.hpp"
#include "tools/gpu-kit/common.hpp"

namespace accy::gpu_kit {
namespace {

class DriverCopy final : public kit::Peer {
 public:
  explicit DriverCopy(const kit::Call& call) : call_(call) {}

  std::string name() const override { return "cuMemcpyDtoD"; }
  void run() override {
    jit_cuda::check(copy_(reinterpret_cast<CUdeviceptr>(call_.out[0]),
                          reinterpret_cast<CUdeviceptr>(call_.in[0]),
                          call_.m * call_.n * size_of(*parse_dtype(call_.dtype)), nullptr),
                    "copy");
  }

 private:
  kit::Call call_;
  PFN_cuMemcpyDtoDAsync_v3020 copy_ =
      driver_function<PFN_cuMemcpyDtoDAsync_v3020>("cuMemcpyDtoDAsync_v2");
};

}  // namespace

std::unique_ptr<kit::Peer> make_peer(const std::filesystem::path& plugins, const kit::Call& call,
                                     bool is_optional) {
  if (call.op == "copy") return std::make_unique<DriverCopy>(call);
  const std::filesystem::path file = plugins / (call.multiplies() ? "cublas.so" : "cub.so");
  if (!std::filesystem::exists(file)) {
    if (is_optional) return nullptr;
    fail(ErrorCode::unavailable, "there is no {}", file.filename().string());
  }
  return std::unique_ptr<kit::Peer>(
      SharedLibrary(file).require<decltype(&kit_make_peer)>("kit_make_peer")(call));
}

}  // namespace accy::gpu_kit
