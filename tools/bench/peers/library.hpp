// Finding peers at run time, so that one program can be compared with any of their versions.
// ACCY_BENCH_PEERS lists prefixes that go before the system.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <initializer_list>
#include <string>
#include <vector>

#include "tools/bench/problem.hpp"

namespace accy::bench {

// The one whose bin/ holds this program.
std::filesystem::path build_folder();

// That file, such as "bin/python", of each prefix that has it.
std::vector<std::filesystem::path> in_prefixes(const std::filesystem::path& file);

// Starts this program again if its environment does not suit the peers. Call it first of all.
void restart_for_peers(char** argv);

// Starts a program with these variables, as "NAME=value", in place of our own of those names. The
// descriptor `channel` becomes each of its `streams`, such as STDIN_FILENO.
pid_t spawn(std::vector<std::string> words, std::vector<std::string> variables, int channel,
            std::initializer_list<int> streams);

// A peer's shared library. It is never closed, and keeps its symbols to itself, so several
// libraries may offer the same ones.
class Library {
 public:
  // Opens the first of `files` that is in a prefix's lib/, or else that the loader finds.
  Library(std::string title, std::initializer_list<const char*> files);

  explicit operator bool() const { return handle_ != nullptr; }

  // Null if the library or the symbol is missing.
  template <class Signature>
  Signature* find(const std::string& symbol) const {
    return reinterpret_cast<Signature*>(address(symbol));
  }

  // One that is left out if the library is missing.
  Contender contender(Timer time, std::function<bool()> agrees = {}) const {
    return {name, version, *this ? std::move(time) : nullptr, std::move(agrees)};
  }

  std::string name;
  std::string version;  // at first, what follows ".so." in the file's name

 private:
  void* address(const std::string& symbol) const;

  void* handle_ = nullptr;
};

}  // namespace accy::bench

// A function of a peer, with the type that the peer's header declares.
#define ACCY_PEER_FUNCTION(library, function) (library).find<decltype(function)>(#function)
