#pragma once

#include <string>

#include "accy/export.hpp"

namespace accy {

// Where a tensor's memory is, and so where an op runs. Made by cpu() or cuda().
class Device {
 public:
  enum class Kind { cpu, cuda };

  constexpr Kind kind() const { return kind_; }
  constexpr int index() const { return index_; }
  constexpr bool operator==(const Device&) const = default;

 private:
  constexpr Device(Kind kind, int index) : kind_(kind), index_(index) {}
  friend constexpr Device cpu();
  friend constexpr Device cuda(int index);

  Kind kind_;
  int index_;
};

constexpr Device cpu() { return {Device::Kind::cpu, 0}; }
constexpr Device cuda(int index) { return {Device::Kind::cuda, index}; }
constexpr Device cuda() { return cuda(0); }

// "cpu" or "cuda:0".
ACCY_API std::string to_string(Device device);

}  // namespace accy
