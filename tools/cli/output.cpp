#include "tools/cli/output.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <list>
#include <memory>

#include "support/text.hpp"

namespace accy::cli {
namespace {

namespace fs = std::filesystem;

bool write_to(FILE* stream, std::string_view bytes) {
  return bytes.empty() || (std::fwrite(bytes.data(), 1, bytes.size(), stream) == bytes.size() &&
                           std::fflush(stream) == 0);
}

// Also where the last link points to a file that is not there yet.
fs::path follow_links(fs::path path) {
  while (fs::is_symlink(path)) path = path.parent_path() / fs::read_symlink(path);
  return path;
}

// Puts a path back as it was, unless it is told to keep what is there now.
class Undo {
 public:
  explicit Undo(fs::path path) : path_(std::move(path)) {
    if (!fs::exists(path_)) return;
    backup_ = path_.parent_path() / formatted(".accy-{}-{}{}", ::getpid(), static_cast<void*>(this),
                                              PendingFile::kSuffix);
    std::error_code no_links;
    fs::create_hard_link(path_, backup_, no_links);
    if (no_links) fs::rename(path_, backup_);
  }
  Undo(const Undo&) = delete;
  Undo& operator=(const Undo&) = delete;

  ~Undo() {
    if (backup_.empty()) {
      if (!keep_) ::unlink(path_.c_str());
    } else if (keep_ || std::rename(backup_.c_str(), path_.c_str()) == 0) {
      // Renaming one link of a file over another leaves both.
      ::unlink(backup_.c_str());
    }
  }

  void keep() { keep_ = true; }

 private:
  fs::path path_;
  fs::path backup_;
  bool keep_ = false;
};

}  // namespace

void print(std::string_view bytes) {
  if (write_to(stdout, bytes)) return;
  fail(ErrorCode::io, "cannot write to standard output: {}", std::strerror(errno));
}

void warn(std::string_view message) { write_to(stderr, formatted("accy: warning: {}\n", message)); }

OutputFiles::OutputFiles(std::span<const fs::path> paths) : files_(paths.size()) {
  for (std::size_t i = 0; i < paths.size(); ++i) {
    File& file = files_[i];
    std::error_code error;
    file.before = fs::status(paths[i], error);
    if (error && error != std::errc::no_such_file_or_directory) {
      fail_on_file("write", paths[i], error.value());
    }
    if (fs::is_directory(file.before)) fail_on_file("write", paths[i], EISDIR);
    if (!error && ::access(paths[i].c_str(), W_OK) != 0) fail_on_file("write", paths[i], errno);
    file.path = fs::is_other(file.before) ? paths[i] : follow_links(paths[i]);
    if (fs::is_other(file.before)) continue;

    const fs::path absolute = fs::absolute(file.path);
    if (::access(absolute.parent_path().c_str(), W_OK) != 0) fail_on_file("write", paths[i], errno);
    for (std::size_t other = 0; other < i; ++other) {
      if (fs::is_other(files_[other].before)) continue;
      if (fs::weakly_canonical(fs::absolute(files_[other].path)) ==
          fs::weakly_canonical(absolute)) {
        refuse("two outputs go to the one file {}", in_quotes(paths[i].native()));
      }
    }
  }
}

void OutputFiles::stage(std::size_t index, std::initializer_list<std::string_view> parts,
                        FileUse use) {
  File& file = files_.at(index);
  if (!fs::is_other(file.before)) {
    file.pending.emplace(file.path, parts, use);
    return;
  }
  const std::unique_ptr<FILE, int (*)(FILE*)> stream(std::fopen(file.path.c_str(), "wbe"),
                                                     std::fclose);
  for (const std::string_view part : parts) {
    if (!stream || !write_to(stream.get(), part)) fail_on_file("write", file.path, errno);
  }
}

void OutputFiles::publish() {
  std::list<Undo> undos;
  for (File& file : files_) {
    if (!file.pending) continue;
    // The last rename needs no undoing: nothing can fail after it.
    if (&file != &files_.back()) undos.emplace_back(file.path);
    file.pending->publish();
  }
  for (Undo& undo : undos) undo.keep();
}

}  // namespace accy::cli
