// A running estimate of the bytes in a large folder, so that a write need not list it.
//
// It is a file in that folder, whose length counts KiB. Appending to it needs no lock, and reading
// it is one `fstat`. Nothing here throws `io`: without a tally, the caller counts the files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace accy::cache {

class Tally {
 public:
  explicit Tally(const std::filesystem::path& folder);

  struct Change {
    std::uint64_t before;
    std::uint64_t after;
  };
  // Nothing if there is no tally.
  std::optional<Change> add(std::uint64_t bytes) const;
  // Creates it if need be.
  void set(std::uint64_t bytes) const;
  void remove() const;

 private:
  std::filesystem::path file_;
};

}  // namespace accy::cache
