// Matmul, sort and scan as an application calls them, on the CPU and on the first GPU if there is
// one. Each result is checked, and each call is timed in the three states that it can be in.
#include <accy/accy.hpp>
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <numeric>
#include <random>
#include <stdexcept>
#include <vector>

namespace {

// A cache of its own, so that the first call is cold and the user's cache is left alone.
class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string name = std::filesystem::temp_directory_path() / "accy-demo-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot create " + name);
    path_ = name;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

template <class T>
std::vector<T> random_integers(std::size_t count, int largest, unsigned seed) {
  std::mt19937 generator(seed);
  std::uniform_int_distribution<int> distribution(-largest, largest);
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(distribution(generator));
  return values;
}

template <class T>
accy::Buffer upload(const std::vector<T>& values, const accy::Dims& shape, accy::Device device) {
  accy::Buffer buffer = accy::empty(accy::dtype_of<T>, shape, device);
  accy::copy(accy::view(values.data(), shape), buffer);
  return buffer;
}

template <class T>
std::vector<T> download(const accy::Buffer& buffer) {
  std::vector<T> values(buffer.tensor().size());
  accy::copy(buffer, accy::view(values.data(), buffer.shape()));
  return values;
}

// Times `call`, which must leave `expected` in `result`, and prints a row.
template <class T>
void show(const char* title, const accy::Buffer& result, const std::vector<T>& expected,
          const std::function<void(const accy::Runtime&)>& call) {
  const auto milliseconds = [&](const accy::Runtime& runtime) {
    const auto start = std::chrono::steady_clock::now();
    call(runtime);
    accy::synchronize(result.device());
    const auto elapsed = std::chrono::steady_clock::now() - start;
    return std::chrono::duration<double, std::milli>(elapsed).count();
  };

  // The second runtime knows only what the first left on disk, as the next process would.
  const TemporaryFolder cache;
  const accy::Runtime first({.cache_dir = cache.path()});
  const accy::Runtime second({.cache_dir = cache.path()});
  const double cold = milliseconds(first);
  const double cached = milliseconds(second);
  std::vector<double> warm;
  while (warm.size() < 101 && std::reduce(warm.begin(), warm.end()) < 200) {
    warm.push_back(milliseconds(second));
  }
  std::ranges::sort(warm);

  if (download<T>(result) != expected) throw std::runtime_error(title + std::string(" is wrong"));
  std::printf("%-7s %-26s %9.2f %9.2f %9.3f   %ju, then %ju\n", to_string(result.device()).c_str(),
              title, cold, cached, warm[warm.size() / 2], std::uintmax_t{first.stats().compiled},
              std::uintmax_t{second.stats().compiled});
}

// Small whole numbers, so that every sum is exact in whatever order it is added.
void show_matmul(accy::Device device) {
  constexpr std::size_t n = 512;
  const auto left = random_integers<float>(n * n, 8, 1);
  const auto right = random_integers<float>(n * n, 8, 2);
  std::vector<float> expected(n * n);
  for (std::size_t i = 0; i < n; ++i) {
    for (std::size_t k = 0; k < n; ++k) {
      for (std::size_t j = 0; j < n; ++j) expected[i * n + j] += left[i * n + k] * right[k * n + j];
    }
  }
  for (float& value : expected) value = std::max(value, 0.0f);

  const accy::Buffer a = upload(left, {n, n}, device);
  const accy::Buffer b = upload(right, {n, n}, device);
  const accy::Buffer c = accy::empty(accy::DType::f32, {n, n}, device);
  show("matmul + relu, f32 512^3", c, expected, [&](const accy::Runtime& runtime) {
    runtime.run(accy::Matmul{.epilogue = "relu(x)"}, {a, b, c});
  });
}

void show_sort(accy::Device device) {
  auto values = random_integers<float>(1 << 20, 1 << 23, 3);
  const accy::Buffer keys = upload(values, {values.size()}, device);
  const accy::Buffer sorted = accy::empty(keys.dtype(), keys.shape(), device);
  std::ranges::sort(values, std::greater());
  show("sort, 2^20 f32 keys", sorted, values, [&](const accy::Runtime& runtime) {
    runtime.run(accy::Sort{.descending = true}, {keys, sorted});
  });
}

void show_scan(accy::Device device) {
  auto values = random_integers<std::int32_t>(1 << 20, 1000, 4);
  const accy::Buffer x = upload(values, {values.size()}, device);
  const accy::Buffer totals = accy::empty(x.dtype(), x.shape(), device);
  std::inclusive_scan(values.begin(), values.end(), values.begin());
  show("scan, 2^20 i32", totals, values,
       [&](const accy::Runtime& runtime) { runtime.run(accy::Scan{}, {x, totals}); });
}

void show_all(accy::Device device) {
  show_matmul(device);
  show_sort(device);
  show_scan(device);
}

bool has_gpu() {
  try {
    accy::synchronize(accy::cuda());
    return true;
  } catch (const accy::Error& error) {
    if (error.code() != accy::ErrorCode::unavailable) throw;
    return false;
  }
}

}  // namespace

int main() try {
  std::printf("%-7s %-26s %9s %9s %9s   %s\n", "device", "call", "cold ms", "cached ms", "warm ms",
              "kernels compiled");
  show_all(accy::cpu());
  if (has_gpu()) show_all(accy::cuda());
  std::puts(
      "\nEvery result is right.\n"
      "cold:   the first call ever, which chooses and compiles its kernels\n"
      "cached: the first call of a new runtime, which loads them from disk\n"
      "warm:   the median of the calls after that");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
