// What the dynamic loader has done, and is doing. Nothing here takes the loader's lock.
#pragma once

#include <cstdint>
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

}  // namespace accy
