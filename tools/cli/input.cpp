#include "tools/cli/input.hpp"

#include <unistd.h>

#include <fstream>
#include <string>

#include "tools/cli/values.hpp"

namespace accy::cli {
namespace {

constexpr std::string_view kBf16Suffix = ":bf16";

Layout parse_spec(const std::string& spec) {
  const std::size_t colon = spec.find(':');
  const DType dtype = parse_type("type", spec.substr(0, colon));
  const std::string_view rest = std::string_view(spec).substr(colon + 1);
  const std::size_t at = rest.find('@');
  const Dims shape = parse_integers("shape", rest.substr(0, at), 'x');
  if (at == std::string_view::npos) return Layout::row_major(dtype, shape);
  return Layout::of(view(nullptr, dtype, shape, parse_integers("strides", rest.substr(at + 1))));
}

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

Scalar random_element(DType dtype, Random& random) {
  if (dtype == DType::boolean) return random.chance(0.5);
  return is_floating(dtype) ? Scalar(2 * random.unit() - 1) : Scalar(random.bits());
}

}  // namespace

Input::Input(std::string_view text) {
  const bool as_bf16 = lowered(text).ends_with(kBf16Suffix);
  const std::string_view path = text.substr(0, text.size() - (as_bf16 ? kBf16Suffix.size() : 0));
  if (!is_spec(path)) {
    refuse_unknown_suffix(path);
    layout_ = file_.emplace(path, as_bf16 ? NpyItems::bf16 : NpyItems::as_described).layout();
    return;
  }
  try {
    layout_ = parse_spec(lowered(text));
  } catch (const Error& error) {
    refuse("{} is not a spec like f32:64x32 or f32:64x32@1,64: {}", in_quotes(text), error.what());
  }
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
