// What the command writes. Failures throw `io`.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "support/file.hpp"
#include "support/pending_file.hpp"

namespace accy::cli {

// To standard output, at once.
void print(std::string_view bytes);
// To standard error.
void warn(std::string_view message);

// The files of one command. They all appear or none does, and until then the old ones are intact.
// Links are written through. A pipe or a device cannot wait, and is written when it is staged.
class OutputFiles {
 public:
  // Finds what it can of the reasons why writing would fail, before the work is done.
  explicit OutputFiles(std::span<const std::filesystem::path> paths);

  void stage(std::size_t index, std::initializer_list<std::string_view> parts,
             FileUse use = FileUse::data);
  void publish();

 private:
  struct File {
    std::filesystem::path path;
    std::filesystem::file_status before;
    std::optional<PendingFile> pending;
  };

  std::vector<File> files_;
};

}  // namespace accy::cli
