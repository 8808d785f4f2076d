#pragma once

#include "families/common/fold.hpp"

namespace accy {

// Describes one launch of an embedded kernel file. The source is the prelude, a short generated
// block of types, constants and functions, `struct Args`, and then the file with all it includes.
// Args and the launch's arguments come from the same calls, so they cannot disagree.
//
// Types, constants and functions are generated in `namespace given`. A kernel file declares those
// that it uses, as in `using given::kRows;  // of a tile`, and so can be read alone.
//
// Whatever goes in as a type, constant or code costs a compile for each value. Sizes go in as
// arguments. So does all that follows from the device's units, caches or rates, since a bundle's
// kernels must serve every device of an architecture.
class KernelBuilder {
 public:
  // `file` is a path under families/, such as "scan/kernels/cuda_lookback.cu".
  KernelBuilder(const DeviceInfo& device, std::string_view file);

  KernelBuilder& type(std::string_view name, DType dtype);      // using name = dtype;
  KernelBuilder& constant(std::string_view name, Index value);  // an int
  KernelBuilder& flag(std::string_view name, bool value);
  // `constexpr enumeration name = value`. The enumeration is written once, in a kernels/ header
  // that the host includes too. Give that to `include` first.
  template <class Enum>
  KernelBuilder& enumerator(std::string_view name, std::string_view enumeration, Enum value) {
    return code(
        formatted("constexpr auto {} = {}({});", name, enumeration, static_cast<int>(value)));
  }
  // A kernel header, by its path under families/, that later definitions need.
  KernelBuilder& include(std::string_view file);
  // Definitions printed by accy itself, never users' text.
  KernelBuilder& code(std::string_view definitions);

  // Makes all later indices and walks static constants of Args, for a kernel of one exact size.
  KernelBuilder& fix_indices();

  // Members of Args, in order.
  KernelBuilder& index(std::string_view name, Index value);
  KernelBuilder& variable_index(std::string_view name, Index value);  // never fixed
  KernelBuilder& pointer(std::string_view name, std::string_view pointee, BufferRef buffer);
  KernelBuilder& scalar(std::string_view field, DType dtype);  // the op's field of that name
  KernelBuilder& walk(std::string_view name, const Walk& walk);
  // A walk with axes of size 1 in front, up to one of a few ranks, so that ranks share kernels. On
  // the CPU it is meant for a Cursor, to which those axes cost nothing.
  KernelBuilder& padded_walk(std::string_view name, const Walk& walk);
  // CPU only: what for_each_row needs to share the walk among about that many tasks.
  KernelBuilder& row_tasks(const Walk& walk, Index tasks);
  // An array of void*, each a buffer's address or an Index's bits.
  KernelBuilder& pointers(std::string_view name, std::span<const Argument> words);
  // CUDA only: `Host host`, for a kernel that may refuse its data. A CPU kernel always has one.
  KernelBuilder& host();
  // CUDA only. Maps come last, so that Args ends without padding.
  KernelBuilder& tensor_map(std::string_view name, const TensorMapRef& map);

  Launch launch(const Geometry& geometry = {}) const;

 private:
  bool cuda_;
  bool fixed_ = false;
  std::string file_;
  int vector_bytes_;
  std::string definitions_;
  std::string members_;
  std::vector<Argument> arguments_;
};

// The rank that padded_walk gives.
int padded_rank(int rank, bool cuda);

}  // namespace accy
