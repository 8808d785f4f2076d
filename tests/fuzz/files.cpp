// Binary files: .npy, tables, bundles, and what the cache holds.
#define XXH_INLINE_ALL
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cmath>

#include "cache/entry.hpp"
#include "jit/cuda/binary.hpp"
#include "runtime/base/bytes.hpp"
#include "runtime/compile/bundle.hpp"
#include "runtime/tables/nearest.hpp"
#include "runtime/tables/results.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "tools/cli/npy.hpp"

namespace accy::fuzz {
namespace {

// The input's own hash picks the bit, so that a run can be repeated.
std::string with_a_bit_flipped(std::string bytes) {
  const std::uint64_t hash = text_fingerprint(bytes);
  bytes[hash / 8 % bytes.size()] ^= static_cast<char>(1 << hash % 8);
  return bytes;
}

struct Array {
  DType dtype;
  Dims shape;
  std::string rows;

  bool operator==(const Array&) const = default;
};

Array read_npy(std::string_view bytes, cli::NpyItems items) {
  static const int kFile = memfd_create("npy", 0);
  require(ftruncate(kFile, 0) == 0 && pwrite(kFile, std::data(bytes), bytes.size(), 0) >= 0);
  cli::NpyFile file(formatted("/proc/self/fd/{}", kFile), items);
  const Layout& layout = file.layout();
  require(layout.reach().begin == 0 && layout.reach().end < std::ssize(bytes));
  std::vector<std::byte> data(layout.reach().bytes());
  file.read(data.data());

  Array array{layout.dtype, layout.shape, ""};
  const Tensor tensor = layout.at(data.data());
  for_each_index(layout.shape, [&](const Dims& index) {
    array.rows.append(reinterpret_cast<char*>(element_at(tensor, index)), size_of(layout.dtype));
  });
  require(array.rows.size() == data.size());
  return array;
}

// What is read, once saved, is read as the same. A file that lacks the end of its data is refused.
void check_npy(std::string_view input) {
  const auto items = take_choice(input, 2) == 0 ? cli::NpyItems::as_described : cli::NpyItems::bf16;
  const auto array = accepted([&] { return read_npy(input, items); });
  if (!array) return;
  std::string saved = cli::npy_prologue(array->dtype, array->shape) + array->rows;
  require(read_npy(saved, items) == *array);
  saved.pop_back();
  require(!accepted([&] { return read_npy(saved, items); }));
}

Seeds npy_seeds() {
  Seeds seeds;
  for (const DType dtype : kRealTypes) {
    seeds.push_back(char(dtype == DType::bf16) + cli::npy_prologue(dtype, {2, 3}) +
                    std::string(6 * size_of(dtype), '\2'));
  }
  for (const std::string_view header :
       {"{'descr':'>i2','fortran_order':True,'shape':(2L,+3,1)}",
        "{u\"shape\": (), # note\n\"descr\": 'float64', 'fortran_order': False}",
        "{'descr':'?','fortran_order':True,'shape':(0,72057594037927936)}",
        "{'descr':[('a','<c8')],'fortran_order':False,'shape':(1,)}"}) {
    std::string& seed = seeds.emplace_back("\0\x93NUMPY\2\0", 9);
    append_little_endian<std::uint32_t>(seed, header.size());
    seed.append(header).append("0123456789ab");
  }
  return seeds;
}

Table random_table(Random& random) {
  Table table;
  for (int row = 0; row < 6; ++row) {
    TuningKey key{.device = 1, .family = 2, .operation = random.bits() % 2};
    for (int axis = 0; axis < 2; ++axis) key.extents.push_back(random.between(0, 9));
    table[key] = {formatted("kernel_{}", row), 100, 200, 5};
  }
  return table;
}

// The index finds the rows that measuring the distance to each would, give or take rounding.
void check_nearest(const Table& table, const TuningKey& key) {
  std::vector<TuningKey> found;
  for_each_near(table, key, {}, [&](const auto& row, double) { found.push_back(row.first); });
  const auto size = [](std::uint64_t extent) { return std::max(1.0, double(extent)); };
  for (const auto& [other, record] : table) {
    double distance = other.same_class(key) && other.extents.size() == key.extents.size() ? 0 : 9;
    for (std::size_t i = 0; distance < 9 && i < key.extents.size(); ++i) {
      distance += std::abs(std::log2(size(other.extents[i]) / size(key.extents[i])));
    }
    const bool near = distance <= kNearestCutOff;
    const bool borderline = !near && distance < kNearestCutOff + 1e-6;
    require(borderline || std::ranges::count(found, other) == (near ? 1 : 0));
  }
}

void check_table(std::string_view input) {
  const auto table = accepted([&] { return parse_table(input); });
  if (!table) return;
  const std::string saved = serialize_table(*table);
  require(saved.size() <= input.size() && parse_table(saved) == *table);
  if (table->empty()) return;
  check_nearest(*table, table->begin()->first);
  check_nearest(*table, table->rbegin()->first);
}

Seeds table_seeds() {
  Random random(1);
  return {serialize_table({}), serialize_table(random_table(random)),
          serialize_table(random_table(random))};
}

// The input is a bundle without its checksum.
void check_bundle(std::string_view input) {
  std::string file(input);
  append_little_endian<std::uint64_t>(file, XXH64(file.data(), file.size(), 0));
  const auto bundle = accepted([&] { return parse_bundle(file, "fuzzed"); });
  if (!bundle) return;
  const Bundle again = parse_bundle(serialize_bundle(*bundle), "saved");
  require(again.version == bundle->version && again.targets == bundle->targets &&
          again.workload == bundle->workload && again.table == bundle->table &&
          again.kernels == bundle->kernels);
  require(!accepted([&] { return parse_bundle(with_a_bit_flipped(file), "damaged"); }));
}

Seeds bundle_seeds() {
  Random random(1);
  Seeds seeds{serialize_bundle({}),
              serialize_bundle({.version = "0.1.0",
                                .targets = {"sm_90", "x86-64-v3"},
                                .workload = "scan i32:8\n",
                                .table = random_table(random),
                                .kernels = {{"a-01", "code"}, {"b-02", ""}}})};
  for (std::string& seed : seeds) seed.resize(seed.size() - sizeof(std::uint64_t));
  return seeds;
}

constexpr std::string_view kStamp = "scan-0123456789abcdef0123456789abcdef";

// The input as a file's name, as an entry, and as the product within an entry.
void check_entry(std::string_view input) {
  if (const auto stamp = cache::entry_stamp(input)) {
    require(cache::entry_file_name(*stamp) == input);
  }
  if (const auto product = cache::entry_binary(kStamp, std::string(input))) {
    require(cache::entry_header(kStamp, *product) + *product == input);
  }
  const std::string entry = cache::entry_header(kStamp, input).append(input);
  require(cache::entry_binary(kStamp, entry) == input);
  require(!cache::entry_binary(kStamp, with_a_bit_flipped(entry)));
  if (const auto product = accepted([&] { return jit_cuda::Binary::unpack(input); })) {
    require(product->pack() == input);
  }
}

const Log& silence() {
  static const Log kLog(LogLevel::off);
  return kLog;
}

const Store& empty_store() {
  static const Store kStore(scratch_folder() / "cache", 0, silence());
  kStore.clear(true);
  return kStore;
}

// A tuning result: its file's name on one line, then its text. It is never an error, and what is
// read of it can be exported, and saved again.
void check_result(std::string_view input) {
  const std::string_view name = input.substr(0, std::min<std::size_t>(input.find('\n'), 200));
  if (name.find_first_of(std::string_view("/\0", 2)) != std::string_view::npos) return;
  const Store& store = empty_store();
  store.write_note(name, input.substr(name.size()));
  Results results(store, silence());
  const Table winners = results.winners();
  require(parse_table(serialize_table(winners)) == winners);
  for (const auto& [key, winner] : winners) {
    const std::vector<NearResult> near = results.near(key, {});
    require(near.size() == 1);
    results.save(*near.front().result);
    require(Results(store, silence()).winners() == winners);
  }
}

void check_cache(std::string_view input) {
  const bool entry = take_choice(input, 2) == 0;
  entry ? check_entry(input) : check_result(input);
}

Seeds cache_seeds() {
  const std::string product = jit_cuda::Binary{"NVRTC 13.0", "sm_90", ".version", "ELF"}.pack();
  Seeds seeds{'\0' + product, '\0' + cache::entry_header(kStamp, product) + product,
              '\0' + cache::entry_file_name(kStamp)};
  const Store& store = empty_store();
  Results results(store, silence());
  results.save({.key = {.extents = {8, 64}},
                .timings = {{"fast", {10, 11}}, {"slow", {30}}},
                .rejected = {{"wrong", "element 3 differs"}},
                .winner = Record{"fast", 10, 30, 2}});
  results.save({.key = {.device = 7}});
  for (const std::string& name : store.note_names()) {
    seeds.push_back(formatted("\1{}\n{}", name, *store.read_note(name)));
  }
  return seeds;
}

}  // namespace

const Target kNpy{"npy", npy_seeds, check_npy};
const Target kTable{"table", table_seeds, check_table};
const Target kBundle{"bundle", bundle_seeds, check_bundle};
const Target kCache{"cache", cache_seeds, check_cache};

}  // namespace accy::fuzz
