// Whole files in and out. Failures throw `io`, naming the file and the cause.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace accy {

// Throws "cannot VERB PATH: CAUSE" for that errno: `out_of_memory` for ENOMEM, else `io`.
[[noreturn]] void fail_on_file(std::string_view verb, const std::filesystem::path& path, int error);

// Whether code may be loaded from `guessed`, a path derived from the folder `in_use`, such as its
// ../lib. It must exist, belong to root, this user or the owner of `in_use`, and be world-writable
// only if `in_use` is too.
bool is_as_trusted(const std::filesystem::path& guessed, const std::filesystem::path& in_use);

// Refuses a file larger than `max_bytes` without reading it.
std::string read_file(const std::filesystem::path& path, std::uint64_t max_bytes);
// The same for the rest of an open file, whose `path` is for messages.
std::string read_file(int descriptor, const std::filesystem::path& path, std::uint64_t max_bytes);

// The file appears whole or not at all.
void write_file(const std::filesystem::path& path, std::string_view bytes);

// Owns a file descriptor. It is false if that is the -1 of a failed `open`.
class Descriptor {
 public:
  explicit Descriptor(int descriptor) : descriptor_(descriptor) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(); }

  explicit operator bool() const { return descriptor_ >= 0; }
  int get() const { return descriptor_; }

  // These give 0 or an errno, and raise no signal. `write` is for appending: if it fails part way,
  // it truncates the file to where it began.
  int write(std::string_view bytes) const;
  int close();

 private:
  int descriptor_;
};

}  // namespace accy
