#include "jit/shared_library.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cerrno>
#include <fstream>
#include <system_error>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "support/text.hpp"

namespace accy {

SharedLibrary::SharedLibrary(const std::string& name)
    : handle_(dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) fail(ErrorCode::unavailable, "{}", dlerror());
}

std::filesystem::path SharedLibrary::path() const {
  const link_map* entry = nullptr;
  dlinfo(handle_, RTLD_DI_LINKMAP, &entry);
  return entry->l_name;
}

void* SharedLibrary::address(const char* symbol) const {
  void* found = dlsym(handle_, symbol);
  if (found == nullptr) fail(ErrorCode::unavailable, "{} has no {}", path().string(), symbol);
  return found;
}

std::string file_identity(const std::filesystem::path& library) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(library, error);
  std::ifstream file(library, std::ios::binary);
  if (!error && !file) error.assign(errno, std::generic_category());
  if (error) fail(ErrorCode::unavailable, "cannot read {}: {}", library.string(), error.message());

  std::string head(std::size_t{16} << 10, '\0');
  file.read(head.data(), std::ssize(head));
  return formatted("{}-{:016x}", size, XXH64(head.data(), file.gcount(), 0));
}

}  // namespace accy
