// What tests of ops share. CTest runs them once with each ACCY_TEST_DEVICE.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "accy/accy.hpp"
#include "runtime/family.hpp"

namespace accy::test {

// The device under test: the CPU unless ACCY_TEST_DEVICE is "cuda".
Device device();
// Whether ACCY_TEST_FULL asks for every seed and the largest inputs.
bool full();

// Values in memory of the device under test.
template <Element T>
class Array {
 public:
  Array(const std::vector<T>& values, const Dims& shape)
      : buffer_(empty(dtype_of<T>, shape, device())) {
    copy(view(values.data(), shape), buffer_);
  }
  explicit Array(const std::vector<T>& values) : Array(values, {values.size()}) {}
  static Array filled(const Dims& shape, T value) {
    return {std::vector<T>(Layout{.shape = shape}.size(), value), shape};
  }

  T* data() const { return static_cast<T*>(buffer_.data()); }
  const Tensor& tensor() const { return buffer_.tensor(); }
  operator Tensor() const { return buffer_; }

  std::vector<T> values() const {
    std::vector<T> host(tensor().size());
    copy(buffer_, view(host.data(), buffer_.shape()));
    return host;
  }

 private:
  Buffer buffer_;
};

// The names of the candidates that fit this call.
std::vector<std::string> fitting_kernels(const OwnedOp& op, Tensors tensors);

// Runs a call with each candidate that fits it on the family's seeded data, and expects the
// reference's result, with no write outside the outputs.
void expect_every_kernel_right(const Sample& sample, std::uint64_t seed = 1);

// Selftest's property test for one family: seeded random calls until each of the device's
// candidates has been right `runs` times. Expects none to be wrong or never to fit.
void expect_selftest_passes(std::string_view family, int runs, std::uint64_t seed = 1);

// Expects `call` to throw an Error of that code whose message has each of `words`.
void expect_error(const std::function<void()>& call, ErrorCode code,
                  const std::vector<std::string>& words);
inline void expect_refusal(const std::function<void()>& call,
                           const std::vector<std::string>& words) {
  expect_error(call, ErrorCode::invalid_argument, words);
}

// A new folder, removed with all in it.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace accy::test
