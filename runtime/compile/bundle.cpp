#include "runtime/compile/bundle.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>
#include <zstd.h>

#include <fstream>
#include <memory>

#include "runtime/base/bytes.hpp"
#include "support/file.hpp"

namespace accy {
namespace {

constexpr std::string_view kBundleMagic = "ACCYBNDL";
constexpr std::uint32_t kBundleFormat = 1;
// Kernels of one family are much alike, so together they shrink to a fraction.
constexpr int kCompressionLevel = 12;

// A later accy may add kinds, which this one passes over.
enum class Kind : std::uint32_t {
  version = 1,
  target,
  workload,
  table,
  kernel,
  compressed_kernels
};

struct Section {
  Kind kind;
  std::string_view name;
  std::string_view contents;
};

Section read_section(ByteReader& reader) {
  constexpr std::string_view kWhat = "a section";
  return {static_cast<Kind>(reader.integer<std::uint32_t>(kWhat)),
          reader.bytes(reader.integer<std::uint32_t>(kWhat), kWhat),
          reader.bytes(reader.integer<std::uint64_t>(kWhat), kWhat)};
}

void append_section(std::string& bytes, const Section& section) {
  append_little_endian(bytes, static_cast<std::uint32_t>(section.kind));
  append_little_endian<std::uint32_t>(bytes, section.name.size());
  bytes += section.name;
  append_little_endian<std::uint64_t>(bytes, section.contents.size());
  bytes += section.contents;
}

std::string compress_kernels(const Bundle& bundle) {
  std::string sections;
  for (const auto& [stamp, binary] : bundle.kernels) {
    append_section(sections, {Kind::kernel, stamp, binary});
  }
  if (sections.size() > kMaxBundleBytes) refuse("a bundle's limit is {} bytes", kMaxBundleBytes);
  std::string frame(ZSTD_compressBound(sections.size()), '\0');
  const std::size_t size = ZSTD_compress(frame.data(), frame.size(), sections.data(),
                                         sections.size(), kCompressionLevel);
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();  // the frame had room
  frame.resize(size);
  return frame;
}

void decompress_kernels(std::string_view frame, Bundle& bundle) {
  const std::uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > kMaxBundleBytes) refuse("its kernels are damaged, or past {} bytes", kMaxBundleBytes);
  const auto sections = std::make_unique_for_overwrite<char[]>(size);
  const std::size_t written = ZSTD_decompress(sections.get(), size, frame.data(), frame.size());
  if (written != size) refuse("its kernels cannot be read: {}", ZSTD_getErrorName(written));
  for (ByteReader reader({sections.get(), size}); reader.remaining() > 0;) {
    const auto [kind, name, contents] = read_section(reader);
    if (kind == Kind::kernel) bundle.kernels.emplace(name, contents);
  }
}

std::uint64_t bundle_checksum(std::string_view bytes) {
  return XXH64(bytes.data(), bytes.size(), 0);
}

Bundle parse_sections(std::string_view bytes) {
  if (!is_bundle(bytes)) {
    const auto kind = file_kind(bytes);
    refuse("it {}does not start with {}; give a file that `accy compile --bundle` wrote",
           kind ? formatted("is {}, and ", *kind) : "", kBundleMagic);
  }
  ByteReader reader(bytes);
  reader.bytes(kBundleMagic.size(), "the header");
  if (const auto format = reader.integer<std::uint32_t>("the header"); format != kBundleFormat) {
    refuse("its format version is {}, and this accy reads version {}", format, kBundleFormat);
  }
  Bundle bundle;
  std::string_view table;
  std::string_view frame;
  for (auto left = reader.integer<std::uint32_t>("the header"); left > 0; --left) {
    const auto [kind, name, contents] = read_section(reader);
    switch (kind) {
      case Kind::version: bundle.version = contents; break;
      case Kind::target: bundle.targets.emplace_back(contents); break;
      case Kind::workload: bundle.workload = contents; break;
      case Kind::table: table = contents; break;
      case Kind::kernel: bundle.kernels.emplace(name, contents); break;
      case Kind::compressed_kernels: frame = contents; break;
    }
  }
  const std::string_view checked = bytes.substr(0, bytes.size() - reader.remaining());
  if (reader.integer<std::uint64_t>("the checksum") != bundle_checksum(checked)) {
    refuse("it is damaged: its checksum does not match");
  }
  if (reader.remaining() != 0) refuse("it has {} trailing bytes", reader.remaining());
  if (!table.empty()) bundle.table = parse_table(table);
  if (!frame.empty()) decompress_kernels(frame, bundle);
  return bundle;
}

}  // namespace

std::string_view accy_version() { return ACCY_VERSION; }

bool is_bundle(std::string_view bytes) { return bytes.starts_with(kBundleMagic); }

Bundle parse_bundle(std::string_view bytes, const std::filesystem::path& file) try {
  return parse_sections(bytes);
} catch (const Error& error) {
  fail(error.code(), "{} is not a valid bundle: {}", in_quotes(file.native()), error.what());
}

std::string serialize_bundle(const Bundle& bundle) {
  std::string bytes(kBundleMagic);
  append_little_endian(bytes, kBundleFormat);
  append_little_endian<std::uint32_t>(bytes, 4 + bundle.targets.size());
  append_section(bytes, {Kind::version, "", bundle.version});
  for (const std::string& target : bundle.targets)
    append_section(bytes, {Kind::target, "", target});
  append_section(bytes, {Kind::workload, "", bundle.workload});
  append_section(bytes, {Kind::table, "", serialize_table(bundle.table)});
  append_section(bytes, {Kind::compressed_kernels, "", compress_kernels(bundle)});
  append_little_endian(bytes, bundle_checksum(bytes));
  if (bytes.size() > kMaxBundleBytes) refuse("a bundle's limit is {} bytes", kMaxBundleBytes);
  return bytes;
}

std::string read_bundle_or_other(const std::filesystem::path& path, std::uint64_t max_bytes) {
  // A pipe can be read only once, and has the lesser limit.
  std::string start(kBundleMagic.size(), '\0');
  if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored)) {
    std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  }
  return read_file(path, is_bundle(start) ? kMaxBundleBytes : max_bytes);
}

Bundle read_bundle(const std::filesystem::path& path) {
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(path, ignored);
  if (is_regular_file(status) && (status.permissions() & std::filesystem::perms::others_write) !=
                                     std::filesystem::perms::none) {
    refuse("{} is world-writable, so its code cannot be trusted; chmod o-w a copy that you trust",
           in_quotes(path.native()));
  }
  return parse_bundle(read_file(path, kMaxBundleBytes), path);
}

Table read_table_or_bundle(const std::filesystem::path& path) {
  const std::string bytes = read_bundle_or_other(path, kMaxTableBytes);
  return is_bundle(bytes) ? parse_bundle(bytes, path).table : parse_table(bytes, path);
}

}  // namespace accy
