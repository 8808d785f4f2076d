#pragma once

#include <functional>
#include <utility>

#include "jit/backend.hpp"

namespace accy {

// Work made from a function. It may allocate, so a warm call has a Work of its own.
class Steps final : public Work {
 public:
  explicit Steps(std::function<void(Queue&)> steps) : steps_(std::move(steps)) {}
  void enqueue(Queue& queue) const override { steps_(queue); }

 private:
  std::function<void(Queue&)> steps_;
};

}  // namespace accy
