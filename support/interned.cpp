// Apart from text.cpp, which the C library compiles too, without the core's locks.
#include <set>

#include "support/process.hpp"
#include "support/text.hpp"

namespace accy {

std::string_view interned(std::string_view text) {
  constinit static Mutex mutex;
  constinit static std::set<std::string>* texts = nullptr;
  const std::lock_guard lock(mutex);
  if (texts == nullptr) texts = new std::set<std::string>;
  return *texts->emplace(text).first;
}

}  // namespace accy
