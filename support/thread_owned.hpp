// An object of each thread's own, destroyed when the thread ends. Unlike a thread_local object, it
// stays usable in the destructors of the application's thread-local and static objects.
#pragma once

#include <memory>
#include <utility>

namespace accy {

// A thread_local node in its thread's list of things to do as it ends.
struct ThreadExitHook {
  void (*action)();
  ThreadExitHook* next = nullptr;
  bool scheduled = false;

  // Has `action` run once when this thread ends, after its thread-local destructors, and not at all
  // if it calls exit. False if the system has no room to note that.
  bool schedule() noexcept;
};

template <class T>
class ThreadOwned {
 public:
  static T* get() { return object_; }
  static std::unique_ptr<T> take() { return std::unique_ptr<T>(std::exchange(object_, nullptr)); }

  // Destroys it instead if the thread has one already, or if its end cannot be watched.
  static void keep(std::unique_ptr<T> object) noexcept {
    if (object_ == nullptr && (hook_.scheduled || hook_.schedule())) object_ = object.release();
  }

 private:
  static void destroy() { take(); }

  static constinit inline thread_local T* object_ = nullptr;
  static constinit inline thread_local ThreadExitHook hook_{destroy};
};

}  // namespace accy
