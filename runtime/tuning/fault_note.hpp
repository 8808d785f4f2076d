#pragma once

#include <string>
#include <string_view>

#include "cache/store.hpp"
#include "runtime/tuning/key.hpp"

namespace accy {

// A fault ends a CUDA context for good. A note on disk, held until a candidate's first launch
// returns, tells later processes not to try it.
class FaultNote {
 public:
  FaultNote(const Store& store, const TuningKey& key, std::string_view kernel);

  // The note of a process that is still alive is only a launch in progress. Of another host's, all
  // that is known is its age.
  bool left_by_a_fault() const;
  void write() const;
  void remove() const { store_.remove_note(name_); }

 private:
  const Store& store_;
  std::string name_;
};

}  // namespace accy
