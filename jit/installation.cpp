#include "jit/installation.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <climits>

#include "support/file.hpp"

namespace accy {
namespace {

namespace fs = std::filesystem;

constinit link_map* own_object = nullptr;

// At once, since this takes the loader's lock: a later caller may hold a lock of accy's for which
// a static constructor is waiting.
[[gnu::constructor(101)]] void find_own_object() {
  Dl_info symbol{};
  dladdr1(&own_object, &symbol, reinterpret_cast<void**>(&own_object), RTLD_DL_LINKMAP);
}

// The file that holds this code: libaccy, or a program linked with its objects.
fs::path own_file() {
  fs::path file = "/proc/self/exe";
  if (own_object->l_name[0] != '\0') {
    // The name may be relative to a folder that the process has since left. The origin is not.
    std::array<char, PATH_MAX> origin{};
    dlinfo(own_object, RTLD_DI_ORIGIN, origin.data());
    file = origin.data() / fs::path(own_object->l_name).filename();
  }
  std::error_code error;
  const fs::path resolved = fs::canonical(file, error);
  return error ? file : resolved;
}

}  // namespace

std::vector<fs::path> installed_places(std::string_view file) {
  const fs::path home = own_file().parent_path();
  std::vector<fs::path> places;
  // Beside the library; or, from a program, in the build's or the installation's library folder.
  for (const char* folder : {".", "../lib", ACCY_LIBRARIES_FROM_PROGRAMS}) {
    const fs::path place = home / folder;
    // For a program in /tmp/app, anybody could have made /tmp/lib.
    if (std::error_code ignored; fs::exists(place, ignored) && !is_as_trusted(place, home))
      continue;
    fs::path path = (place / file).lexically_normal();
    if (std::ranges::count(places, path) == 0) places.push_back(std::move(path));
  }
  return places;
}

}  // namespace accy
