#include "runtime/tables/table.hpp"

#include <utility>

#include "runtime/base/bytes.hpp"
#include "support/file.hpp"

namespace accy {
namespace {

constexpr std::uint32_t kTableMagic = 0x41515432;
constexpr std::uint32_t kTableVersion = 1;

void read_record(ByteReader& reader, std::uint32_t number, Table& table) {
  constexpr std::string_view kWhat = "a record";
  TuningKey key;
  key.device = reader.integer<std::uint64_t>(kWhat);
  key.family = reader.integer<std::uint64_t>(kWhat);
  key.operation = reader.integer<std::uint64_t>(kWhat);
  const auto type = reader.integer<std::uint32_t>(kWhat);
  if (!detail::is_type_code(type)) refuse("record {} has the unknown type {}", number, type);
  key.dtype = static_cast<DType>(type);
  key.family_version = reader.integer<std::uint32_t>(kWhat);
  const auto extents = reader.integer<std::uint32_t>(kWhat);
  if (extents > kMaxExtents) {
    refuse("record {} has {} extents; the limit is {}", number, extents, kMaxExtents);
  }
  key.extents.resize(extents);
  for (std::uint64_t& extent : key.extents) extent = reader.integer<std::uint64_t>(kWhat);

  Record record;
  record.kernel = reader.bytes(reader.integer<std::uint32_t>(kWhat), "a kernel's name");
  if (record.kernel.empty()) refuse("record {} has an empty kernel name", number);
  record.winner_ns = reader.integer<std::uint64_t>(kWhat);
  record.runner_up_ns = reader.integer<std::uint64_t>(kWhat);
  record.samples = reader.integer<std::uint32_t>(kWhat);
  // Files that accy wrote are in order, which makes the hint right.
  table.insert_or_assign(table.end(), std::move(key), std::move(record));
}

}  // namespace

Table parse_table(std::string_view bytes) {
  constexpr std::string_view kRemedy =
      "give the binary file that -o of `accy tune`, `table export` or `table merge` wrote";
  if (const auto kind = file_kind(bytes); kind && !bytes.empty() && kind != "a tuning table") {
    refuse("it is {}; {}", *kind, kRemedy);
  }
  ByteReader reader(bytes);
  if (const auto magic = reader.integer<std::uint32_t>("the header"); magic != kTableMagic) {
    refuse("it starts with {}, which is not a table's magic number; {}",
           in_quotes(bytes.substr(0, 16)), kRemedy);
  }
  if (const auto version = reader.integer<std::uint32_t>("the header"); version != kTableVersion) {
    refuse("its format version is {}, and this accy reads version {}", version, kTableVersion);
  }
  const auto records = reader.integer<std::uint32_t>("the header");
  Table table;
  for (std::uint32_t done = 0; done < records; ++done) read_record(reader, done + 1, table);
  if (reader.remaining() != 0) {
    refuse("it has {} trailing bytes after its {} records", reader.remaining(), records);
  }
  return table;
}

std::string serialize_table(const Table& table) {
  std::string bytes;
  const auto u32 = [&](std::size_t value) { append_little_endian<std::uint32_t>(bytes, value); };
  const auto u64 = [&](std::uint64_t value) { append_little_endian(bytes, value); };
  u32(kTableMagic);
  u32(kTableVersion);
  u32(table.size());
  for (const auto& [key, record] : table) {
    u64(key.device);
    u64(key.family);
    u64(key.operation);
    u32(static_cast<std::size_t>(key.dtype));
    u32(key.family_version);
    u32(key.extents.size());
    for (const std::uint64_t extent : key.extents) u64(extent);
    u32(record.kernel.size());
    bytes += record.kernel;
    u64(record.winner_ns);
    u64(record.runner_up_ns);
    u32(record.samples);
  }
  return bytes;
}

Table parse_table(std::string_view bytes, const std::filesystem::path& file) try {
  return parse_table(bytes);
} catch (const Error& error) {
  fail(error.code(), "{} is not a valid tuning table: {}", in_quotes(file.native()), error.what());
}

Table read_table(const std::filesystem::path& path) {
  return parse_table(read_file(path, kMaxTableBytes), path);
}

std::string serialize_table(const Table& table, const std::filesystem::path& file) {
  std::string bytes = serialize_table(table);
  if (bytes.size() <= kMaxTableBytes) return bytes;
  refuse("{} would pass a table's limit of {} bytes", in_quotes(file.native()), kMaxTableBytes);
}

void write_table(const std::filesystem::path& path, const Table& table) {
  write_file(path, serialize_table(table, path));
}

std::string table_stamp(std::string_view bytes) {
  return formatted("{}-{:016x}", kTuningProduct,
                   Fingerprint().add(kTuningProduct).add(kTableVersion).add(bytes).value());
}

}  // namespace accy
