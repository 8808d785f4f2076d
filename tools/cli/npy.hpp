// NumPy's .npy files, of versions 1 to 3.
#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "tools/cli/npy_header.hpp"

namespace accy::cli {

// An open file whose header is valid and whose data is all there. Refusals name the file.
class NpyFile {
 public:
  // Reads no data, unless the file is a pipe, which has no other way to tell its size.
  NpyFile(std::filesystem::path path, NpyItems items);

  const Layout& layout() const { return header_.layout; }
  // Fills layout().reach() with the items as this machine holds them. Call it once.
  void read(std::byte* data);

 private:
  void open(NpyItems items);
  std::string read_header_text();
  // Fewer at the end of the file. Memory grows only as bytes arrive.
  std::string take(std::size_t count);
  std::string take_of_header(std::size_t count);
  std::size_t take_into(void* data, std::size_t count);

  std::filesystem::path path_;
  std::unique_ptr<FILE, int (*)(FILE*)> file_{nullptr, std::fclose};
  NpyHeader header_;
  std::optional<std::string> piped_;
};

// All of a file but for its data, which follows in row-major order.
std::string npy_prologue(DType dtype, const Dims& shape);

}  // namespace accy::cli
