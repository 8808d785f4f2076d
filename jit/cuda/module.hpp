// A CUDA kernel that is ready to launch.
#pragma once

#include <memory>
#include <string>

#include "jit/backend.hpp"
#include "jit/cuda/context.hpp"

namespace accy::jit_cuda {

// The first this many distinct binaries of a process are resident: equal ones share their modules,
// which stay until the context goes, so that a launch costs nothing more. Later ones are transient:
// unloaded once nothing uses them (see transient.hpp).
inline constexpr std::size_t kMostResidentBinaries = 1024;

// A binary, loaded into each context that runs it.
class Module final : public Kernel {
 public:
  Module(std::string name, std::string binary, const StreamScope& scope);

  const std::string& name() const { return name_; }
  bool fell_back_to_ptx() const override { return first_.from_ptx; }
  int registers() const override { return first_.registers; }

  struct Entry {
    CUfunction function;  // allowed all the shared memory that the device has
    bool from_ptx;
    int registers;
    TransientModule::Handle transient;  // null for a resident binary
  };
  // In the scope's context.
  const Entry& entry(const StreamScope& scope) const {
    const Entry* found = entries_.find(scope.context_id());
    return found != nullptr ? *found : entries_.add(scope.context_id(), load(scope));
  }

 private:
  PerContext<Entry>& find_entries();
  Entry load(const StreamScope& scope) const;

  std::string name_;
  std::string binary_;
  PerContext<Entry> transient_entries_;
  PerContext<Entry>& entries_;  // those, or the resident binary's
  const Entry& first_;          // in the context that loaded it
};

}  // namespace accy::jit_cuda
