#include "tools/bench/peers/library.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <stdexcept>
#include <system_error>

namespace accy::bench {
namespace {

std::map<std::string, std::string>& versions() {
  static std::map<std::string, std::string> noted;
  return noted;
}

// The file behind the links, whose name has the full version.
std::string file_name_of(void* handle) {
  link_map* map = nullptr;
  dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  return std::filesystem::canonical(map->l_name).filename();
}

}  // namespace

std::filesystem::path peer_prefix() {
  const char* prefix = std::getenv("ACCY_BENCH_PEERS");
  return prefix == nullptr || *prefix == '\0' ? std::filesystem::path()
                                              : std::filesystem::absolute(prefix);
}

void restart_for_peers(char** argv) {
  constexpr const char* kRestarted = "ACCY_BENCH_RESTARTED";
  // These would stop OpenBLAS from choosing its best kernels.
  unsetenv("OPENBLAS_CORETYPE");
  unsetenv("OPENBLAS_L2_SIZE");
  // Idle threads spin for a few milliseconds: across the calls of a round, but not for long after.
  setenv("OPENBLAS_THREAD_TIMEOUT", "23", 0);
  setenv("KMP_BLOCKTIME", "3", 0);
  if (std::getenv(kRestarted) != nullptr) {
    unsetenv("LD_PRELOAD");
    return;
  }
  const std::filesystem::path prefix = peer_prefix();
  if (prefix.empty()) return;
  if (!std::filesystem::is_directory(prefix / "lib")) {
    throw std::runtime_error("ACCY_BENCH_PEERS is " + prefix.string() +
                             ", which has no lib folder");
  }
  // A process has one C++ runtime, and the prefix's libraries need their own, newer one.
  std::string preload;
  for (const char* file : {"libstdc++.so.6", "libgcc_s.so.1"}) {
    if (exists(prefix / "lib" / file)) preload += (prefix / "lib" / file).string() + ":";
  }
  setenv("LD_PRELOAD", preload.c_str(), 1);
  setenv(kRestarted, "1", 1);
  execv(std::filesystem::read_symlink("/proc/self/exe").c_str(), argv);
  throw std::system_error(errno, std::generic_category(), "cannot restart");
}

void note_peer(const std::string& name, const std::string& version) { versions()[name] = version; }

const std::map<std::string, std::string>& noted_peers() { return versions(); }

PeerLibrary::PeerLibrary(const std::string& name, std::initializer_list<const char*> files) {
  const std::filesystem::path prefix = peer_prefix();
  for (const char* file : files) {
    const std::filesystem::path newer = prefix / "lib" / file;
    if (handle_ != nullptr || prefix.empty() || !exists(newer)) continue;
    handle_ = dlopen(newer.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ == nullptr) throw std::runtime_error(dlerror());
  }
  for (const char* file : files) {
    if (handle_ == nullptr) handle_ = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  }
  note_peer(name, handle_ == nullptr ? "" : file_name_of(handle_));
}

void* PeerLibrary::address(const std::string& symbol) const {
  return handle_ == nullptr ? nullptr : dlsym(handle_, symbol.c_str());
}

}  // namespace accy::bench
