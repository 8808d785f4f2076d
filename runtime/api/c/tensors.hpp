// C's types, devices and tensors as those of C++.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "accy/accy.h"
#include "accy/tensor.hpp"

namespace accy::c {

DType to_dtype(accy_dtype code);
Device to_device(accy_device code);
Tensor to_tensor(const accy_tensor* given, std::string_view name);

// One call's tensors. They lie on the stack, since a warm call must not allocate.
class TensorList {
 public:
  TensorList(const accy_tensor* given, std::size_t count, std::string_view name);
  TensorList(const TensorList&) = delete;
  TensorList& operator=(const TensorList&) = delete;

  Tensors tensors() const { return std::span<const Tensor>(storage_.items, storage_.count); }

 private:
  static constexpr std::size_t kCapacity = 64;  // the most that any call takes

  // Only the first `count` are constructed.
  struct Storage {
    Storage() {}
    ~Storage() { std::destroy_n(items, count); }

    std::size_t count = 0;
    union {
      Tensor items[kCapacity];
    };
  };

  Storage storage_;
};

}  // namespace accy::c
