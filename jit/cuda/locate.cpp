#include "jit/cuda/locate.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>

#include "jit/cuda/driver.hpp"
#include "jit/host_call.hpp"
#include "jit/installation.hpp"
#include "support/file.hpp"
#include "support/math.hpp"
#include "support/text.hpp"

namespace accy::jit_cuda {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

constexpr int kCudaMajors[] = {13, 12};
constexpr std::string_view kNvrtcStem = "libnvrtc.so.";

// The paths that a colon-separated variable lists.
Paths paths_in(const char* variable) {
  Paths paths;
  const char* value = secure_getenv(variable);
  for (const std::string_view path : split(value != nullptr ? value : "", ':')) {
    if (!path.empty()) paths.emplace_back(path);
  }
  return paths;
}

// Those whose name starts so, latest version first.
Paths children(const fs::path& folder, std::string_view prefix) {
  Paths found;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (entry->path().filename().native().starts_with(prefix)) found.push_back(entry->path());
  }
  std::ranges::sort(found, [](const fs::path& a, const fs::path& b) {
    return strverscmp(a.c_str(), b.c_str()) > 0;
  });
  return found;
}

void add_toolkits(const Paths& roots, Paths& folders) {
  for (const fs::path& root : roots) {
    for (const char* name : {"lib64", "lib"}) folders.push_back(root / name);
  }
}

// The program's run path, LD_LIBRARY_PATH and the system's folders.
void add_loader_paths(Paths& folders) {
  void* program = dlopen(nullptr, RTLD_LAZY);
  Dl_serinfo sizes{};
  if (dlinfo(program, RTLD_DI_SERINFOSIZE, &sizes) != 0) return;
  std::vector<Dl_serinfo> storage(ceil_div(sizes.dls_size, sizeof sizes) + 1, sizes);
  if (dlinfo(program, RTLD_DI_SERINFO, storage.data()) != 0) return;
  const Dl_serpath* paths = storage[0].dls_serpath;
  for (unsigned i = 0; i < sizes.dls_cnt; ++i) folders.emplace_back(paths[i].dls_name);
}

// In every format, the loader's cache holds its libraries' paths as C strings.
void add_loader_cache(Paths& folders) try {
  const std::string cache = read_file("/etc/ld.so.cache", 64 << 20);
  for (const std::string_view text : split(cache, '\0')) {
    if (text.starts_with('/') && text.find(kNvrtcStem) != std::string_view::npos) {
      folders.push_back(fs::path(text).parent_path());
    }
  }
} catch (const Error&) {
  return;  // not every system has one
}

void add_site_packages(const Paths& sites, Paths& folders) {
  for (const fs::path& site : sites) {
    std::error_code ignored;
    if (!fs::is_directory(site, ignored)) continue;
    for (const char* name : {"nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib"}) {
      folders.push_back(site / name);
    }
  }
}

// In accy's own wheel, the library's folder is site-packages/accy/lib. Its environment need not be
// active, and the NVRTC that is installed there was meant for it.
void add_own_environment(Paths& folders) {
  const fs::path package = installed_places("../__init__.py").front();
  std::error_code ignored;
  if (fs::exists(package, ignored))
    add_site_packages({package.parent_path().parent_path()}, folders);
}

void add_wheels(Paths& folders) {
  Paths prefixes = paths_in("VIRTUAL_ENV");
  for (const fs::path& prefix : paths_in("CONDA_PREFIX")) prefixes.push_back(prefix);
  // The program itself may be a Python. Nobody named these, and one may be /tmp.
  std::error_code ignored;
  Paths program_folders = paths_in("PATH");
  program_folders.insert(program_folders.begin(),
                         fs::read_symlink("/proc/self/exe", ignored).parent_path());
  for (const fs::path& programs : program_folders) {
    const fs::path prefix = (programs / "..").lexically_normal();
    if (is_as_trusted(prefix / "lib", programs)) prefixes.push_back(prefix);
  }
  // sudo may keep the caller's HOME.
  for (const fs::path& home : paths_in("HOME")) {
    if (is_as_trusted(home / ".local", "/")) prefixes.push_back(home / ".local");
  }

  Paths sites = paths_in("PYTHONPATH");
  for (const fs::path& prefix : prefixes) {
    if (!prefix.is_absolute()) continue;
    for (const fs::path& python : children(prefix / "lib", "python3")) {
      for (const char* name : {"site-packages", "dist-packages"}) sites.push_back(python / name);
    }
  }
  add_site_packages(sites, folders);
}

std::optional<int> installed_driver_major() try {
  return driver_library().version / 1000;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

Paths nvrtc_folders() {
  Paths folders;
  add_toolkits(paths_in("CUDA_HOME"), folders);
  add_toolkits(paths_in("CUDA_PATH"), folders);
  add_own_environment(folders);
  add_loader_paths(folders);
  add_loader_cache(folders);
  add_toolkits({"/usr/local/cuda", "/opt/cuda"}, folders);
  add_toolkits(children("/usr/local", "cuda-"), folders);
  add_toolkits(paths_in("CONDA_PREFIX"), folders);
  add_wheels(folders);
#ifdef ACCY_BUILD_NVRTC_FOLDER
  folders.emplace_back(ACCY_BUILD_NVRTC_FOLDER);
#endif

  Paths distinct;
  for (const fs::path& folder : folders) {
    if (std::ranges::count(distinct, folder) == 0) distinct.push_back(folder);
  }
  return distinct;
}

fs::path choose_nvrtc(const Paths& folders, std::optional<int> driver_major) {
  fs::path too_new;
  std::vector<std::string> tried;
  for (const fs::path& folder : folders) {
    for (const int major : kCudaMajors) {
      fs::path file = folder / formatted("{}{}", kNvrtcStem, major);
      std::error_code ignored;
      if (!fs::is_regular_file(file, ignored)) continue;
      if (major <= driver_major.value_or(major)) return file;
      if (too_new.empty()) too_new = file;
    }
    tried.push_back(folder);
  }
  if (!too_new.empty()) return too_new;
  fail(ErrorCode::unavailable,
       "NVRTC (libnvrtc.so.13 or libnvrtc.so.12) is missing. Set CUDA_HOME to a CUDA Toolkit, or "
       "install the Python package nvidia-cuda-nvrtc. Tried: {}",
       joined(tried));
}

const fs::path& nvrtc_path() {
  static const fs::path& path = *new fs::path([] {
    const fs::path found = choose_nvrtc(nvrtc_folders(), installed_driver_major());
    std::error_code error;
    const fs::path resolved = fs::canonical(found, error);
    return error ? found : resolved;
  }());
  return path;
}

std::vector<std::string> library_files(std::string_view name, int driver_major) {
  std::vector<std::string> files;
  for (const int major : kCudaMajors) {
    if (major <= driver_major) files.push_back(formatted("lib{}.so.{}", name, major));
  }
  return files;
}

}  // namespace accy::jit_cuda

accy::SharedLibrary accy::open_cuda_library(std::string_view name) {
  // No folder comes first, which finds a copy that the application has loaded.
  std::vector<std::string> folders{""};
  for (const std::filesystem::path& folder : jit_cuda::nvrtc_folders()) {
    // For CUDA 12, each library has a wheel of its own.
    const std::filesystem::path package = folder.parent_path();
    folders.push_back(package.filename() == "cuda_nvrtc" ? package.parent_path() / name / "lib"
                                                         : folder);
  }
  const auto& driver = jit_cuda::driver_library();
  const std::vector<std::string> files = jit_cuda::library_files(name, driver.version / 1000);
  for (const std::string& file : files) {
    for (const std::string& folder : folders) {
      try {
        return SharedLibrary(std::filesystem::path(folder) / file);
      } catch (const Error&) {
        continue;
      }
    }
  }
  folders.erase(folders.begin());
  fail(ErrorCode::unavailable, "a driver for CUDA {} needs {}, and none loads in {}", driver.text,
       joined(files, " or "), joined(folders));
}
