// Finding peers at run time. ACCY_BENCH_PEERS may name a conda prefix that has newer ones than the
// system.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <map>
#include <string>

namespace accy::bench {

// Empty if there is none.
std::filesystem::path peer_prefix();

// Starts this program again if its environment does not suit the peers. Call it first of all.
void restart_for_peers(char** argv);

// Records a peer's version for the report. An empty version says that the peer is missing.
void note_peer(const std::string& name, const std::string& version);
const std::map<std::string, std::string>& noted_peers();

// A peer's library, from the prefix or else from the system. It is never closed, and keeps its
// symbols to itself, so several libraries may offer the same ones.
class PeerLibrary {
 public:
  // Opens the first of `files` that exists. Notes the peer as missing, or with the name of its file
  // for a version; call note_peer afterwards to say more.
  PeerLibrary(const std::string& name, std::initializer_list<const char*> files);

  explicit operator bool() const { return handle_ != nullptr; }

  // Null if the library or the symbol is missing.
  template <class Pointer>
  Pointer find(const std::string& symbol) const {
    return reinterpret_cast<Pointer>(address(symbol));
  }

 private:
  void* address(const std::string& symbol) const;

  void* handle_ = nullptr;
};

}  // namespace accy::bench

// A function of a peer, with the type that the peer's header declares.
#define ACCY_PEER_FUNCTION(library, function) (library).find<decltype(&(function))>(#function)
