// Modules, pools and streams belong to one CUDA context, and an application may have several.
#pragma once

#include <atomic>
#include <utility>

namespace accy::jit_cuda {

// Unlike a context's address, this is never used again in the process.
using ContextId = unsigned long long;

// A value for each context that has been seen. A process has few, so this is a list, and as it only
// grows it is read without a lock.
template <class T>
class PerContext {
 public:
  ~PerContext() {
    for (Node* node = head_; node != nullptr;) delete std::exchange(node, node->next);
  }

  T* find(ContextId id) const {
    for (Node* node = head_.load(std::memory_order_acquire); node != nullptr; node = node->next) {
      if (node->id == id) return &node->value;
    }
    return nullptr;
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (Node* node = head_; node != nullptr; node = node->next) visit(node->value);
  }

  // If threads race to add one context, each value stays valid and the last is found from then on.
  template <class... Arguments>
  T& add(ContextId id, Arguments&&... arguments) {
    Node* node = new Node{id, head_.load(), T{std::forward<Arguments>(arguments)...}};
    while (!head_.compare_exchange_weak(node->next, node)) {
    }
    return node->value;
  }

 private:
  struct Node {
    ContextId id;
    Node* next;
    T value;
  };
  std::atomic<Node*> head_ = nullptr;
};

}  // namespace accy::jit_cuda
