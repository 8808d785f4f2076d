// Calls on 10,000 shapes, more than the runtime keeps plans for, with kernels that keep changing.
// What the process holds must stop growing. In full it is a million calls.
#include <malloc.h>

#include <fstream>
#include <numeric>

#include "runtime/dispatch/dispatcher.hpp"
#include "tests/harness/harness.hpp"
#include "tests/jit/cuda/module_count.hpp"
#include "tests/stress/quick_compiler.hpp"

namespace accy::test {
namespace {

constexpr std::size_t kShapes = 10'000;
constexpr Index kMostElements = 100;
constexpr int kShapesPerEdition = 6;

// Of rank 6, so that there are enough small ones.
void add_shapes(const Dims& start, Index size, std::vector<Dims>& shapes) {
  if (start.size() == 6) return shapes.push_back(start);
  for (Index next = 1; size * next <= kMostElements && shapes.size() < kShapes; ++next) {
    Dims longer = start;
    longer.push_back(next);
    add_shapes(longer, size * next, shapes);
  }
}

struct Holdings {
  Index heap_bytes = 0;
  Index resident_bytes = 0;
  Index descriptors = 0;
  Index modules = 0;

  void rise_to_the_present() {
    malloc_trim(0);  // the holes between gpusim's modules take more passes to level off
    const struct mallinfo2 heap = mallinfo2();
    Index pages = 0;
    Index of_files = 0;  // which the system drops and reads again as it likes
    std::ifstream("/proc/self/statm") >> pages >> pages >> of_files;
    heap_bytes = std::max<Index>(heap_bytes, heap.uordblks + heap.hblkhd);
    resident_bytes = std::max(resident_bytes, (pages - of_files) * getpagesize());
    descriptors = std::max(descriptors,
                           std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}));
    modules = std::max(modules, device() == cpu() ? code_pages() : loaded_modules);
  }

  // Executable, and of no file.
  static Index code_pages() {
    Index bytes = 0;
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
      if (line.find(" r-xp 00000000 00:00 0") == std::string::npos) continue;
      bytes += std::stoull(line.substr(line.find('-') + 1), nullptr, 16) -
               std::stoull(line, nullptr, 16);
    }
    return bytes / getpagesize();
  }
};

class Endurance : public testing::Test {
 protected:
  Endurance() {
    std::iota(falling.rbegin(), falling.rend(), 1);
    copy(view(falling.data(), {kMostElements}), x);
  }

  void run_and_check(int which, const Dims& shape, int calls) {
    const Index size = Layout{.shape = shape}.size();
    const Index row = shape[shape.size() - 1];
    std::vector<int> expected(falling.begin(), falling.begin() + size);
    for (auto first = expected.begin(); first != expected.end(); first += row) {
      if (which == 0) std::for_each(first, first + row, [](int& value) { value *= 3; });
      if (which == 1) std::partial_sum(first, first + row, first);
      if (which == 2) std::sort(first, first + row);
    }
    const std::vector tensors{view(x.data(), DType::i32, shape, device()),
                              view(out.data(), DType::i32, shape, device())};
    std::vector<int> actual(size);
    copy(view(actual.data(), shape), tensors[1]);
    for (int call = 0; call < calls; ++call) runtime.run(ops[which].view(), tensors, {});
    copy(tensors[1], view(actual.data(), shape));
    ASSERT_EQ(actual, expected) << ops[which].view().name << " of " << to_string(shape);
  }

  std::vector<int> falling = std::vector<int>(kMostElements);
  Buffer x = empty(DType::i32, {kMostElements}, device());
  Buffer out = empty(DType::i32, {kMostElements}, device());
  OwnedOp ops[3] = {Map{}, Scan{}, Sort{}};
  TemporaryFolder folder;
  QuickCompiler compiler{device()};
  detail::Dispatcher runtime{{.cache_dir = folder.path(), .cache_max = 200'000, .threads = 1},
                             {.compiler = [this](Device::Kind) -> Compiler& { return compiler; }}};
};

TEST_F(Endurance, MemoryDescriptorsAndModulesLevelOff) {
  if (device() != cpu()) count_modules();
  std::vector<Dims> shapes;
  add_shapes({}, 1, shapes);
  ASSERT_EQ(shapes.size(), kShapes);

  // The bounds are reached within two passes.
  std::vector<Holdings> peaks(full() ? 10 : 3);
  for (Holdings& peak : peaks) {
    for (std::size_t i = 0; i < kShapes; ++i) {
      if (i % kShapesPerEdition == 0) {
        ++compiler.edition;
        ops[0] = Map{formatted("3 * e0 + (e0 == {})", compiler.rare_number())};
      }
      ASSERT_NO_FATAL_FAILURE(run_and_check(i % std::size(ops), shapes[i], full() ? 10 : 1));
      if (i % 250 == 0) peak.rise_to_the_present();
    }
    std::printf("heap %ld KiB, resident %ld KiB, %ld descriptors, %ld %s, of %lu kernels\n",
                peak.heap_bytes >> 10, peak.resident_bytes >> 10, peak.descriptors, peak.modules,
                device() == cpu() ? "pages of code" : "modules",
                runtime.context().stats().compiled);
  }
  const Holdings& early = peaks[1];
  const Holdings& last = peaks.back();
  EXPECT_LE(last.heap_bytes, 1.05 * early.heap_bytes);
  EXPECT_LE(last.resident_bytes, 1.05 * early.resident_bytes);
  EXPECT_LE(last.modules, 1.05 * early.modules);
  EXPECT_GT(last.modules, 1000) << "they are counted";
  EXPECT_EQ(last.descriptors, early.descriptors);
}

}  // namespace
}  // namespace accy::test
