// Libraries that the back ends open at run time.
#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <string>

namespace accy {

// An open library. It is never closed: its threads and the code it made may outlive any owner.
class SharedLibrary {
 public:
  // `name` is a path, or a file name for the loader to search for. The library's symbols stay out
  // of the application's sight. Throws `unavailable` with the loader's message.
  explicit SharedLibrary(const std::string& name);

  // The symbol as a `Pointer`. Throws `unavailable` if the library has none of that name.
  template <class Pointer>
  Pointer require(const char* symbol) const {
    return reinterpret_cast<Pointer>(address(symbol));
  }

  // The file that the loader chose.
  std::filesystem::path path() const;

 private:
  void* address(const char* symbol) const;

  void* handle_;
};

// Lazy initialisation that never waits. `make` needs the dynamic loader's lock, so a caller that
// holds that lock would deadlock on a local static's guard. Threads that race each make a value,
// and the first is kept.
template <class T, class Make>
const T& first_made(std::atomic<const T*>& kept, Make make) {
  const T* first = kept;
  if (first != nullptr) return *first;
  auto made = std::make_unique<const T>(make());
  return kept.compare_exchange_strong(first, made.get()) ? *made.release() : *first;
}

// Tells builds of a library apart without loading or even reading all of it: its size, and a hash
// of the head, where linkers put the build id. Copies on two machines agree. Throws `unavailable`.
std::string file_identity(const std::filesystem::path& library);

}  // namespace accy
