// One folder of a store, which other processes change at any moment. Failures throw `io`.
#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace accy::cache {

class Folder {
 public:
  struct File {
    std::string name;
    std::uint64_t bytes = 0;
    std::filesystem::file_time_type modified;
  };

  // Code is run, so only its owner may be able to write it. Choices only pick among accy's kernels.
  enum class Contents { code, choices };

  Folder(const std::filesystem::path& root, std::string_view name, Contents contents);

  const std::filesystem::path& path() const { return path_; }

  // Throws if it belongs to neither this user nor root, or if anybody could have put files here.
  void require_private() const;

  // Nothing if there is no such file. Throws if it is another user's, since a group may share the
  // folder, or if another could have changed it.
  std::optional<std::string> read(std::string_view name) const;
  // Creates the folder if need be. The file appears whole or not at all.
  void write(std::string_view name, std::initializer_list<std::string_view> parts) const;
  // Marks a file as just used, if the folder allows that.
  void touch(std::string_view name) const;
  // Whether the file was there.
  bool remove(std::string_view name) const;

  // The regular files, by name; none if the folder does not exist. Removes on the way what killed
  // writers left long ago.
  std::vector<File> sweep() const;

  // The tally is a running estimate of a large folder's bytes, so that a write need not list it. It
  // is a file whose length counts KiB, so appending needs no lock, and reading is one `fstat`.
  // These do not throw `io`: without a tally, the caller counts the files.
  struct TallyChange {
    std::uint64_t before;
    std::uint64_t after;
  };
  std::optional<TallyChange> add_to_tally(std::uint64_t bytes) const;  // nothing if there is none
  void set_tally(std::uint64_t bytes) const;                           // creates it if need be
  void remove_tally() const;

 private:
  std::filesystem::path path_;
  std::filesystem::path tally_;
  Contents contents_;
};

}  // namespace accy::cache
