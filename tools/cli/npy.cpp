#include "tools/cli/npy.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <span>
#include <utility>

#include "runtime/base/bytes.hpp"
#include "tools/cli/output.hpp"

namespace accy::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr std::size_t kMaxNpyHeaderBytes = 64 << 10;
constexpr Index kNpyAlignment = 64;

[[noreturn]] void refuse_magic(std::string_view head) {
  if (head.empty()) refuse("it is empty");
  if (kNpyMagic.starts_with(head)) refuse("it is cut short, within its header");
  if (head.starts_with("PK")) refuse("it is an .npz archive; unzip it to get its .npy files");
  if (head.starts_with('\x80')) refuse("it is a pickled Python object; write it with numpy.save");
  if (const auto kind = file_kind(head)) refuse("it is {}, not a .npy file", *kind);
  refuse("it is not a .npy file: it starts with {}", in_quotes(head));
}

[[noreturn]] void refuse_short_data(const Layout& layout, Index present) {
  refuse("it is cut short: {} takes {} bytes, but only {} are there", layout,
         layout.reach().bytes(), present);
}

template <class Action>
void naming_file(const std::filesystem::path& path, Action action) {
  try {
    action();
  } catch (const Error& error) {
    refuse("cannot read {}: {}", in_quotes(path.native()), error.what());
  }
}

}  // namespace

NpyFile::NpyFile(std::filesystem::path path, NpyItems items) : path_(std::move(path)) {
  naming_file(path_, [&] { open(items); });
}

void NpyFile::open(NpyItems items) {
  file_.reset(std::fopen(path_.c_str(), "rbe"));
  struct stat status{};
  if (!file_ || ::fstat(fileno(file_.get()), &status) != 0) refuse("{}", std::strerror(errno));
  header_ = parse_npy_header(read_header_text(), items);

  const Index needed = layout().reach().bytes();
  if (!S_ISREG(status.st_mode)) piped_ = take(needed);
  const Index present = piped_ ? std::ssize(*piped_) : status.st_size - ftello(file_.get());
  if (present < needed) refuse_short_data(layout(), present);
  // NumPy allows this, since several arrays may be saved to one file.
  if (present > needed) {
    warn(formatted("ignoring {} bytes after the array in {}", present - needed,
                   in_quotes(path_.native())));
  }
}

std::string NpyFile::read_header_text() {
  if (const std::string head = take(kNpyMagic.size()); head != kNpyMagic) refuse_magic(head);
  const std::string version = take_of_header(2);
  const int major = static_cast<unsigned char>(version[0]);
  const int minor = static_cast<unsigned char>(version[1]);
  if (major < 1 || major > 3 || minor != 0) {
    refuse("its format version is {}.{}, and accy reads 1.0 to 3.0", major, minor);
  }
  std::uint32_t length = 0;
  const std::string length_bytes = take_of_header(major == 1 ? 2 : 4);
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  if (length > kMaxNpyHeaderBytes) {
    refuse("its header of {} bytes is past the limit of 64 KiB", length);
  }
  return take_of_header(length);
}

void NpyFile::read(std::byte* data) {
  const std::span bytes(data, layout().reach().bytes());
  if (bytes.empty()) return;
  naming_file(path_, [&] {
    if (piped_) {
      std::memcpy(data, piped_->data(), bytes.size());
      piped_.reset();
    } else if (const std::size_t present = take_into(data, bytes.size()); present < bytes.size()) {
      refuse_short_data(layout(), static_cast<Index>(present));
    }
  });

  const std::size_t item = size_of(part_type(layout().dtype));
  for (std::size_t at = 0; header_.big_endian && at < bytes.size(); at += item) {
    std::ranges::reverse(bytes.subspan(at, item));
  }
  // To NumPy, any byte but zero is true.
  if (layout().dtype == DType::boolean) {
    for (std::byte& byte : bytes) byte = std::byte(byte != std::byte(0));
  }
}

std::size_t NpyFile::take_into(void* data, std::size_t count) {
  const std::size_t got = std::fread(data, 1, count, file_.get());
  if (std::ferror(file_.get()) != 0) refuse("{}", std::strerror(errno));
  return got;
}

std::string NpyFile::take(std::size_t count) {
  std::string bytes;
  char chunk[1 << 14];
  while (const std::size_t got = take_into(chunk, std::min(sizeof chunk, count - bytes.size()))) {
    bytes.append(chunk, got);
  }
  return bytes;
}

std::string NpyFile::take_of_header(std::size_t count) {
  std::string bytes = take(count);
  if (bytes.size() < count) refuse("it is cut short, within its header");
  return bytes;
}

// Version 1, whose 16-bit length suffices for the highest rank.
std::string npy_prologue(DType dtype, const Dims& shape) {
  constexpr Index kFixedBytes = kNpyMagic.size() + 4;
  const std::string header = format_npy_header(dtype, shape);
  const Index length = round_up(kFixedBytes + std::ssize(header) + 1, kNpyAlignment) - kFixedBytes;
  return formatted("{}{}{}{}{}{:<{}}\n", kNpyMagic, '\1', '\0', static_cast<char>(length & 0xff),
                   static_cast<char>(length >> 8), header, length - 1);
}

}  // namespace accy::cli
