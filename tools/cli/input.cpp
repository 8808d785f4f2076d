#include "tools/cli/input.hpp"

#include <unistd.h>

#include <algorithm>
#include <complex>
#include <fstream>
#include <string>
#include <vector>

#include "runtime/workload/text.hpp"
#include "runtime/workload/values.hpp"

namespace accy::cli {
namespace {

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
      "cannot read {}: a .npy file names its own type; give {}, or {} if its items of 2 bytes are "
      "bf16, or for the bytes of quantised rows a suffix among {}",
      in_quotes(text), in_quotes(file), in_quotes(file + ":bf16"), to_string(kQuantizedKinds));
}

// The type in "FILE:TYPE", if it is one that NumPy lacks.
std::optional<DType> suffix_of(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const std::optional<DType> dtype = parse_dtype(lowered(text.substr(colon + 1)));
  return dtype && (dtype == DType::bf16 || is_quantized(*dtype)) ? dtype : std::nullopt;
}

std::string_view without_suffix(std::string_view text) {
  return suffix_of(text) ? text.substr(0, text.rfind(':')) : text;
}

// The weights in a file of u8, whose last axis is the bytes of a row.
Layout weights_in(const Layout& bytes, DType dtype, std::string_view text) {
  if (bytes.dtype != DType::u8 || bytes.rank() == 0) {
    refuse("cannot read {}: {} needs u8 of shape [..., bytes in a row], but it holds {}",
           in_quotes(text), dtype, bytes);
  }
  Dims shape = bytes.shape;
  Index& row = shape[bytes.rank() - 1];
  if (row % bytes_of(dtype) != 0) {
    refuse("cannot read {}: its rows of {} bytes are not whole blocks of {}, which have {}",
           in_quotes(text), row, dtype, bytes_of(dtype));
  }
  row = row / bytes_of(dtype) * type_info(dtype).block_elements;
  return Layout::row_major(dtype, shape);
}

Scalar random_element(DType dtype, Random& random) {
  if (dtype == DType::boolean) return random.chance(0.5);
  const auto real = [&] { return 2 * random.unit() - 1; };
  if (is_complex(dtype)) return std::complex{real(), real()};
  return is_floating(dtype) ? Scalar(real()) : Scalar(random.bits());
}

}  // namespace

Input::Input(std::string_view text) {
  const std::string_view path = without_suffix(text);
  if (is_spec(path)) {
    layout_ = parse_spec(text);
    return;
  }
  refuse_unknown_suffix(path);
  const std::optional<DType> suffix = suffix_of(text);
  file_.emplace(path, suffix == DType::bf16 ? NpyItems::bf16 : NpyItems::as_described);
  const bool quantized = suffix && is_quantized(*suffix);
  layout_ = quantized ? weights_in(file_->layout(), *suffix, text) : file_->layout();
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
  const Index bytes = layout_.reach().bytes();
  if (file_ && file_->layout() == layout_.as_bytes()) return file_->read(data);
  if (file_) {
    // Fortran order has scattered the bytes of each block.
    std::vector<std::byte> stored(bytes);
    file_->read(stored.data());
    return copy_on_host(file_->layout().at(stored.data()), layout_.as_bytes().at(data));
  }
  Random random(seed);
  const DType dtype = layout_.dtype;
  if (is_quantized(dtype)) {
    const Index weights = bytes / bytes_of(dtype) * type_info(dtype).block_elements;
    return fill_weights(view(data, dtype, {weights}), random, Weights::fractional);
  }
  for (Index at = 0; at < bytes; at += bytes_of(dtype)) {
    store(data + at, dtype, random_element(dtype, random));
  }
}

}  // namespace accy::cli
