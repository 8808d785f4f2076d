#pragma once

#include <string>

#include "cache/store.hpp"

namespace accy {

// A fault ends a CUDA context for good. A note on disk, held until a candidate's first launch
// returns, tells later processes not to try it.
class FaultNote {
 public:
  // The subject is safe as a file's name.
  FaultNote(const Store& store, const std::string& subject)
      : store_(store), name_(subject + ".launching") {}

  // The note of a process that is still alive is only a launch in progress. Of another host's, all
  // that is known is its age.
  bool left_by_a_fault() const;
  void remove() const { store_.remove_note(name_); }

  // Returns what `launch` does. The note stays only if the device is lost, or the process ends.
  template <class Launch>
  auto held_during(Launch launch) const {
    write();
    try {
      auto result = launch();
      remove();
      return result;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::device_lost) remove();
      throw;
    } catch (const std::bad_alloc&) {
      remove();
      throw;
    }
  }

 private:
  void write() const;

  const Store& store_;
  std::string name_;
};

}  // namespace accy
