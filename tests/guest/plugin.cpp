// An application's plugin, whose static constructor runs with the loader's lock held.
#include <accy/accy.hpp>
#include <cstdlib>
#include <string_view>
#include <thread>
#include <vector>

namespace {

float dot_product() {
  constexpr int kCount = 1 << 20;
  const std::vector<float> ones(kCount, 1);
  const accy::Tensor x = accy::view(ones.data(), {kCount});
  float total = 0;
  accy::run(accy::Matmul{}, {x, x, accy::view(&total, {})});
  accy::wait_for_tuning();
  return total;
}

void first_cuda_call() try {
  const accy::Tensor x = accy::view(static_cast<float*>(nullptr), {4}, accy::cuda());
  accy::prepare(accy::Copy{}, {x, x});
} catch (const accy::Error&) {
  return;  // looking for a driver is enough
}

// Another thread gets to a cold call first, and is stuck there until this has returned.
float dot_product_after_a_rival() {
  if (const char* rival = std::getenv("PLUGIN_RIVAL")) {
    (std::string_view(rival) == "cuda" ? std::thread(first_cuda_call) : std::thread(dot_product))
        .detach();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  return dot_product();
}

}  // namespace

extern "C" {
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
[[gnu::visibility("default")]] float plugin_total = dot_product_after_a_rival();
}
