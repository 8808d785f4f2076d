#pragma once

#include <utility>

#include "jit/backend.hpp"

namespace accy {

// Work that is a call of function(queue).
template <class Function>
class Steps final : public Work {
 public:
  explicit Steps(Function function) : function_(std::move(function)) {}
  void enqueue(Queue& queue) const override { function_(queue); }

 private:
  Function function_;
};

}  // namespace accy
