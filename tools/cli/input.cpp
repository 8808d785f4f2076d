#include "tools/cli/input.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

#include "runtime/workload/text.hpp"
#include "runtime/workload/values.hpp"

namespace accy::cli {
namespace {

constexpr std::string_view kBf16Suffix = ":bf16";

// A file may have a colon in its name too. Unless it would pass for a spec, being there is enough.
bool is_spec(std::string_view path) {
  const std::string text = lowered(path);
  const std::size_t colon = text.find(':');
  if (colon == std::string::npos || text.find_first_of("./") != std::string::npos) return false;
  return parse_dtype(text.substr(0, colon)) || ::access(std::string(path).c_str(), F_OK) != 0;
}

// For "FILE:WORD", where only FILE is there. "No such file" would hide the mistake.
void refuse_unknown_suffix(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || ::access(std::string(text).c_str(), F_OK) == 0) return;
  const std::string file(text.substr(0, colon));
  const std::string word(text.substr(colon + 1));
  if (std::error_code ignored; !std::filesystem::is_regular_file(file, ignored)) return;
  std::string start(2, '\0');
  std::ifstream(file).read(start.data(), std::ssize(start));
  if (start == "PK") {
    refuse("cannot read {}: {} is an .npz archive; unzip it, and give its file {}", in_quotes(text),
           in_quotes(file), in_quotes(word.ends_with(".npy") ? word : word + ".npy"));
  }
  refuse(
      "cannot read {}: a .npy file names its own type, and the only suffix is :bf16; give {}, "
      "or {} if its items of 2 bytes are bf16",
      in_quotes(text), in_quotes(file), in_quotes(file + std::string(kBf16Suffix)));
}

std::string_view without_suffix(std::string_view text) {
  return text.substr(0,
                     text.size() - (lowered(text).ends_with(kBf16Suffix) ? kBf16Suffix.size() : 0));
}

Scalar random_element(DType dtype, Random& random) {
  if (dtype == DType::boolean) return random.chance(0.5);
  return is_floating(dtype) ? Scalar(2 * random.unit() - 1) : Scalar(random.bits());
}

}  // namespace

Input::Input(std::string_view text) {
  const std::string_view path = without_suffix(text);
  if (is_spec(path)) {
    layout_ = parse_spec(text);
    return;
  }
  refuse_unknown_suffix(path);
  layout_ = file_.emplace(path, path != text ? NpyItems::bf16 : NpyItems::as_described).layout();
}

void replace_files_with_specs(CallArguments& call) {
  const auto replace = [](std::string& text) {
    if (!is_spec(without_suffix(text))) text = spec_of(Input(text).layout());
  };
  std::ranges::for_each(call.inputs, replace);
  std::ranges::for_each(call.output_specs, replace);
  if (call.initial) replace(*call.initial);
}

void Input::read(std::byte* data, std::uint64_t seed) {
  if (file_) return file_->read(data);
  Random random(seed);
  const DType dtype = layout_.dtype;
  const Index bytes = layout_.reach().bytes();
  for (Index at = 0; at < bytes; at += bytes_of(dtype)) {
    store(data + at, dtype, random_element(dtype, random));
  }
}

}  // namespace accy::cli
