// fuzz_test --target=NAME [LIBFUZZER_FLAG...] [CORPUS_FOLDER | INPUT_FILE...]
//
// The target's seeds are added to the corpus, which is a temporary one unless it is named.
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "support/file.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace accy::fuzz {
namespace {

// Later flags win. An input is at most 8 KiB, so any large allocation is a length believed unread.
// Closing standard error silences the parsers' warnings, and not libFuzzer or the sanitizers.
constexpr const char* kDefaultFlags[] = {
    "-max_len=8192",    "-malloc_limit_mb=32",  "-rss_limit_mb=1024", "-timeout=300",
    "-close_fd_mask=2", "-print_final_stats=1", "-print_funcs=0"};

const Target* chosen = nullptr;
int complaints = STDERR_FILENO;

void choose_target(std::span<char* const> arguments) {
  std::vector<std::string> names;
  for (const Target* target :
       {&kNpy, &kTable, &kBundle, &kCache, &kWorkload, &kEquation, &kExpression}) {
    names.emplace_back(target->name);
    if (std::ranges::count(arguments, "--target=" + names.back()) != 0) chosen = target;
  }
  if (chosen != nullptr) return;
  dprintf(complaints, "give --target=%s\n", joined(names, "|").c_str());
  std::exit(2);
}

void write_seeds(const std::filesystem::path& corpus) {
  std::filesystem::create_directories(corpus);
  int number = 0;
  for (const std::string& seed : chosen->seeds()) {
    write_file(corpus / formatted("seed-{}", ++number), seed);
  }
}

std::vector<char*> start(std::span<char* const> arguments) {
  complaints = dup(STDERR_FILENO);
  choose_target(arguments);
  std::vector<char*> all{arguments.front()};
  for (const char* flag : kDefaultFlags) all.push_back(const_cast<char*>(flag));
  all.insert(all.end(), arguments.begin() + 1, arguments.end());

  const auto is_path = [](const char* word) { return *word != '-'; };
  static std::string temporary_corpus = scratch_folder() / "corpus";
  if (std::ranges::none_of(arguments.subspan(1), is_path)) all.push_back(temporary_corpus.data());
  const char* path = *std::find_if(all.begin() + 1, all.end(), is_path);
  if (!std::filesystem::is_regular_file(path)) write_seeds(path);
  return all;
}

}  // namespace

void require(bool property, std::string_view detail, std::source_location where) {
  if (property) return;
  dprintf(complaints, "%s:%u: a property fails. %s\n", where.file_name(), where.line(),
          std::string(detail).c_str());
  std::abort();
}

const std::filesystem::path& scratch_folder() {
  struct Folder {
    Folder() {
      std::string name = std::filesystem::temp_directory_path() / "accy-fuzz-XXXXXX";
      require(mkdtemp(name.data()) != nullptr, name);
      path = name;
    }
    ~Folder() { std::filesystem::remove_all(path); }
    std::filesystem::path path;
  };
  static const Folder folder;
  return folder.path;
}

}  // namespace accy::fuzz

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  static std::vector<char*> all = accy::fuzz::start(std::span(*arguments, *count));
  *count = static_cast<int>(all.size());
  *arguments = all.data();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    accy::fuzz::chosen->check({reinterpret_cast<const char*>(data), size});
  } catch (const std::exception& error) {
    accy::fuzz::require(false, accy::formatted("This escapes: {}", error.what()));
  }
  return 0;
}
