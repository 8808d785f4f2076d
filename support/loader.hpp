// The dynamic loader holds a lock while it runs a library's static constructors, which may call
// accy. These help such a call to avoid a deadlock, and none of them takes that lock.
#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

namespace accy {

struct LoadedObject {
  std::string file;  // empty for the program
  std::uintptr_t base;
  std::uintptr_t end;
};

std::vector<LoadedObject> loaded_objects();

// Whether this thread is in a library's static constructor or destructor. It may then hold the
// loader's lock, and must wait for no other thread: any of them may need that lock, if only to bind
// a symbol. This walks the stack, which takes microseconds.
bool is_inside_loader();

// For a lock whose holder may need the loader. Inside the loader it is taken only if it is free.
template <class Lockable>
std::unique_lock<Lockable> lock_unless_loading(Lockable& lockable) {
  std::unique_lock lock(lockable, std::try_to_lock);
  if (!lock && !is_inside_loader()) lock.lock();
  return lock;
}

}  // namespace accy
