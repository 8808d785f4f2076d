// Structs that start with their own size, which is that of the header that the caller was built
// with.
//
// A new field goes last, and zero in it must mean what its absence did. No struct has padding,
// since a later field could lie there, where earlier programs leave anything.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "runtime/api/c/errors.hpp"

namespace accy::c {

// Refuses a size that no release's struct could have, such as one that was never set.
template <class T>
std::size_t struct_size_of(const T* given, std::string_view name) {
  constexpr std::size_t kLargest = 4096;
  const std::size_t size = required(given, name)->struct_size;
  if (size == 0 || size % alignof(T) != 0 || size > kLargest) {
    refuse("the struct_size of {} is {}; set it to the struct's sizeof", name, size);
  }
  return size;
}

// An array's stride is the caller's size, not sizeof(T).
template <class T>
T* element_of(T* array, std::size_t index) {
  return reinterpret_cast<T*>(reinterpret_cast<std::uintptr_t>(array) + index * array->struct_size);
}

template <class T>
T read_struct(const T* given, std::string_view name) {
  const std::size_t size = struct_size_of(given, name);
  if (size == sizeof(T)) [[likely]]
    return *given;
  const std::span bytes(reinterpret_cast<const unsigned char*>(given), size);
  const std::size_t known = std::min(size, sizeof(T));
  if (std::ranges::any_of(bytes.subspan(known), [](unsigned char byte) { return byte != 0; })) {
    fail(ErrorCode::unsupported, "a field is set in {} that accy {} does not have", name,
         ACCY_VERSION);
  }
  T value{};
  std::memcpy(&value, given, known);
  return value;
}

// Null stands for a struct of zeros.
template <class T>
T read_optional_struct(const T* given, std::string_view name) {
  return given != nullptr ? read_struct(given, name) : T{};
}

// Fills as much as the caller has, and zeroes the fields that are newer than this library.
template <class T>
void write_struct(T* target, std::string_view name, T value) {
  value.struct_size = struct_size_of(target, name);
  std::memset(target, 0, value.struct_size);
  std::memcpy(target, &value, std::min(value.struct_size, sizeof(T)));
}

}  // namespace accy::c
