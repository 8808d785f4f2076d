#pragma once

#include <memory>
#include <string>

#include "jit/backend.hpp"
#include "jit/cuda/context.hpp"

namespace accy::jit_cuda {

// A product, loaded into each context that runs it.
//
// Its code stays until the context goes. Queued work or a graph may run it at any later time, and
// to find out would take a wait for the whole context, which stalls the application and breaks its
// captures. Instead, equal products share their modules, so each is loaded once per context.
class Module final : public Kernel {
 public:
  Module(std::string name, std::string product, const StreamScope& scope);

  const std::string& name() const { return name_; }
  bool fell_back_to_ptx() const override { return from_ptx_; }

  // The entry point in the scope's context, allowed all the shared memory that the device has.
  CUfunction function(const StreamScope& scope) const { return entry(scope).function; }

 private:
  struct Entry {
    CUfunction function;
    bool from_ptx;
  };
  static PerContext<Entry>& entries_of(const std::string& name, std::string_view product);

  const Entry& entry(const StreamScope& scope) const {
    const Entry* found = entries_.find(scope.context_id());
    return found != nullptr ? *found : entries_.add(scope.context_id(), load(scope));
  }
  Entry load(const StreamScope& scope) const;

  std::string name_;
  std::string product_;
  PerContext<Entry>& entries_;
  bool from_ptx_;
};

}  // namespace accy::jit_cuda
