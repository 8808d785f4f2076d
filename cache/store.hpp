#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cache/folder.hpp"
#include "cache/stamp.hpp"
#include "support/log.hpp"

namespace accy {

// The cache on disk, shared by threads and processes without locks. It holds two kinds of file:
//
//   binaries  compiled kernels, in kernels/. The least recently used are evicted past a size cap
//   notes     what tuning and checking found out on this machine, in tuning/. They stay
//
// The store is never a reason to fail: whatever is wrong with the folder costs one warning, and
// then reads miss or writes are dropped. Nothing is touched until the first use.
class Store {
 public:
  // Without a folder, every read misses.
  Store(std::optional<std::filesystem::path> folder, std::uint64_t max_bytes, Log log)
      : root_(std::move(folder)), max_bytes_(max_bytes), log_(std::move(log)) {}

  const std::optional<std::filesystem::path>& folder() const { return root_; }

  // A damaged binary is a miss.
  std::optional<std::string> get(const Stamp& stamp) const;
  void put(const Stamp& stamp, std::string_view bytes) const;

  // Notes are plain files of any content, under a name that is safe as a file's.
  std::optional<std::string> read_note(std::string_view name) const;
  void write_note(std::string_view name, std::string_view text) const;
  void remove_note(std::string_view name) const;
  std::vector<std::string> note_names() const;

  // Upkeep for the command line. Unlike the above, these throw `io`.
  struct Entry {
    std::string name;
    std::uint64_t bytes = 0;
    std::filesystem::file_time_type last_used;
  };
  std::vector<Entry> binaries() const;
  std::vector<std::string> damaged_binaries() const;
  // Removes only files that a store wrote, and returns how many.
  std::size_t clear(bool notes_too) const;

 private:
  // Does `action` in a folder that can be trusted. The store's first failure is its one warning.
  template <class Action>
  void attempt(const cache::Folder& folder, const Action& action) const;
  // Lists the binaries, and removes the least recently used that are past the cap. If none are,
  // the tally stays at `least_tally` or above.
  void evict(std::string_view newest, std::uint64_t least_tally) const;

  const std::optional<std::filesystem::path> root_;
  const cache::Folder binaries_{root_.value_or(""), "kernels", cache::Folder::Contents::code};
  const cache::Folder notes_{root_.value_or(""), "tuning", cache::Folder::Contents::choices};
  const std::uint64_t max_bytes_;
  const Log log_;
  mutable std::atomic<bool> warned_ = false;
};

}  // namespace accy
