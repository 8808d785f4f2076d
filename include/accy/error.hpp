#pragma once

#include <stdexcept>
#include <string>

#include "accy/export.hpp"

namespace accy {

enum class ErrorCode {
  invalid_argument,  // a wrong call, setting or index
  unsupported,       // a valid request that this version or device cannot serve
  out_of_memory,
  missing_kernel,  // compiling is turned off and the kernel is not at hand
  compile_failed,
  unavailable,  // a device, driver, compiler or plugin is missing
  io,
  device_lost,  // the device faulted; only a new process can use it again
};

// What every failure throws.
class ACCY_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

namespace detail {
// An invalid_argument whose cause is a value in a tensor, such as an index out of range.
class ACCY_API DataError : public Error {
 public:
  explicit DataError(const std::string& message) : Error(ErrorCode::invalid_argument, message) {}
};
}  // namespace detail

}  // namespace accy
