// Seeded random equations against numpy.einsum, over random layouts and every strategy.
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <list>

#include "families/common/sampling.hpp"
#include "tests/harness/harness.hpp"

namespace accy {
namespace {

// The bytes that a tensor of a random layout spans.
struct Image {
  Layout layout;
  std::vector<std::uint8_t> bytes;

  Tensor at(void* start, Device device = cpu()) const {
    return layout.at(static_cast<std::byte*>(start) - layout.reach().begin, device);
  }
};

// Gaps hold NaN or -1, so that reading or writing one shows.
constexpr std::uint8_t kGap = 0xff;

Image read_image(std::istream& in, Random& random) {
  std::string word;
  int rank = 0;
  in >> word >> rank;
  std::vector<Index> shape(rank);
  for (Index& size : shape) in >> size;
  const DType dtype = parse_dtype(word).value();
  Image image{random_layout(dtype, shape, Role::Access::write, random), {}};
  image.bytes.assign(image.layout.reach().bytes(), kGap);
  generate(image.at(image.bytes.data()), [&] {
    in >> word;
    return is_floating(dtype) ? Scalar(std::stod(word)) : Scalar(std::stoll(word));
  });
  return image;
}

// Equal values, where -0 equals 0, and equal gaps.
bool same_values(const Image& expected, const std::vector<std::uint8_t>& actual) {
  const DType dtype = expected.layout.dtype;
  for (std::size_t at = 0; at < actual.size(); at += size_of(dtype)) {
    if (std::memcmp(&expected.bytes[at], &actual[at], size_of(dtype)) == 0) continue;
    if (!is_floating(dtype) ||
        load(&expected.bytes[at], dtype).as<double>() != load(&actual[at], dtype).as<double>()) {
      return false;
    }
  }
  return true;
}

void check_case(const std::string& equation, std::istream& in, Random& random) {
  int operands = 0;
  in >> operands;
  std::list<test::Array<std::uint8_t>> memory;
  std::vector<Tensor> tensors;
  std::string call = in_quotes(equation);
  Image image;
  for (int i = 0; i <= operands; ++i) {
    image = read_image(in, random);
    memory.emplace_back(i < operands ? image.bytes : std::vector(image.bytes.size(), kGap));
    tensors.push_back(image.at(memory.back().data(), test::device()));
    call += " " + to_string(image.layout);
  }
  in.ignore();
  const auto strategy = Strategy(random.between(0, Index(Strategy::optimal)));
  SCOPED_TRACE(formatted("{} with strategy {}", call, int(strategy)));
  ASSERT_NO_THROW(run(Einsum{equation, strategy}, tensors));
  EXPECT_TRUE(same_values(image, memory.back().values()));
}

TEST(EinsumAgainstNumpy, RandomEquations) {
  const std::string python = "PATH='" ACCY_TEST_VENV "/bin':$PATH python3 ";
  if (std::system((python + "-c 'import numpy'").c_str()) != 0) GTEST_SKIP() << "there is no NumPy";

  // The short run spends its time on equations, not on compiling the other families' kernels.
  std::list<ScopedPin> pins;
  for (const char* family : {"matmul", "map", "copy"}) {
    if (!test::full()) pins.emplace_back(family, "general");
  }
  const bool cuda = test::device() != cpu();
  const int count = test::full() ? (cuda ? 300 : 5000) : (cuda ? 40 : 300);
  const char* types = test::full() ? "f32:f32 f32:f32 f32:f32 f16:f16 i8:i32" : "f32:f32";
  const test::TemporaryFolder folder;
  const std::string file = folder.path() / "cases.txt";
  ASSERT_EQ(std::system(
                formatted("{} '{}' {} {} >'{}'", python, ACCY_TEST_NUMPY_CASES, count, types, file)
                    .c_str()),
            0);

  std::ifstream in(file);
  Random random(1);
  int checked = 0;
  for (std::string equation; !HasFailure() && std::getline(in, equation); ++checked) {
    check_case(equation, in, random);
  }
  EXPECT_EQ(checked, count);
}

}  // namespace
}  // namespace accy
