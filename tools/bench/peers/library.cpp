#include "tools/bench/peers/library.hpp"

#include <dlfcn.h>
#include <link.h>
#include <spawn.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <sstream>
#include <stdexcept>
#include <system_error>

namespace accy::bench {

namespace fs = std::filesystem;

fs::path build_folder() { return fs::read_symlink("/proc/self/exe").parent_path().parent_path(); }

std::vector<fs::path> in_prefixes(const fs::path& file) {
  const char* variable = std::getenv("ACCY_BENCH_PEERS");
  std::istringstream prefixes(variable != nullptr ? variable : "");
  std::vector<fs::path> found;
  for (std::string prefix; std::getline(prefixes, prefix, ':');) {
    if (!fs::is_directory(prefix)) {
      throw std::runtime_error("ACCY_BENCH_PEERS has \"" + prefix + "\", which is no folder");
    }
    if (exists(prefix / file)) found.push_back(absolute(prefix / file));
  }
  return found;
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
  // A process has one C++ runtime, and a conda prefix's libraries need their own, newer one.
  std::string preload;
  for (const char* file : {"lib/libstdc++.so.6", "lib/libgcc_s.so.1"}) {
    if (const auto found = in_prefixes(file); !found.empty()) preload += found[0].string() + ":";
  }
  if (preload.empty()) return;
  setenv("LD_PRELOAD", preload.c_str(), 1);
  setenv(kRestarted, "1", 1);
  execv(fs::read_symlink("/proc/self/exe").c_str(), argv);
  throw std::system_error(errno, std::generic_category(), "cannot restart");
}

pid_t spawn(std::vector<std::string> words, std::vector<std::string> variables, int channel,
            std::initializer_list<int> streams) {
  const auto pointers_to = [](std::vector<std::string>& texts) {
    std::vector<char*> pointers(texts.size() + 1);
    for (std::size_t i = 0; i < texts.size(); ++i) pointers[i] = texts[i].data();
    return pointers;
  };
  for (char** ours = environ; *ours != nullptr; ++ours) {
    const std::string_view text = *ours;
    const auto is_same = [&](const std::string& given) {
      return given.starts_with(text.substr(0, text.find('=') + 1));
    };
    if (std::ranges::none_of(variables, is_same)) variables.emplace_back(text);
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : streams) posix_spawn_file_actions_adddup2(&actions, channel, stream);
  pid_t child = 0;
  const int error = posix_spawn(&child, words[0].c_str(), &actions, nullptr,
                                pointers_to(words).data(), pointers_to(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), words[0]);
  return child;
}

Library::Library(std::string title, std::initializer_list<const char*> files)
    : name(std::move(title)) {
  for (const char* file : files) {
    const std::vector<fs::path> found = in_prefixes(fs::path("lib") / file);
    if (handle_ != nullptr || found.empty()) continue;
    handle_ = dlopen(found[0].c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ == nullptr) throw std::runtime_error(dlerror());
  }
  for (const char* file : files) {
    if (handle_ == nullptr) handle_ = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  }
  if (handle_ == nullptr) return;
  link_map* map = nullptr;
  dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  const std::string file = fs::canonical(map->l_name).filename();
  if (const auto at = file.find(".so."); at != std::string::npos) version = file.substr(at + 4);
}

void* Library::address(const std::string& symbol) const {
  return handle_ == nullptr ? nullptr : dlsym(handle_, symbol.c_str());
}

}  // namespace accy::bench
