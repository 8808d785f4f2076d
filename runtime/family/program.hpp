// What a family makes of a chosen candidate: plain data, steps over numbered buffers.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "jit/host_call.hpp"
#include "jit/kernel.hpp"
#include "runtime/family/layout.hpp"
#include "runtime/family/op.hpp"

namespace accy {

// An offset that loops move, and that is added to an address.
struct Cursor {
  int index = -1;     // in each Repeat's strides; negative for an address that stays
  int alignment = 0;  // a power of two that divides each of its moves
};

// An address that is known only when the call is made.
struct BufferRef {
  enum class Space : std::uint8_t { operand, scratch };

  Space space = Space::operand;
  int operand = 0;
  Index offset = 0;  // in bytes, from the operand's element (0, ..., 0) or the scratch's start
  Cursor cursor{};

  static BufferRef of_operand(int index) { return {.operand = index}; }
  BufferRef operator+(Index bytes) const { return {space, operand, offset + bytes, cursor}; }
};

// The value of one of the op's Scalar fields, converted to `dtype`, in the low bytes of its word.
struct ScalarRef {
  std::string_view field;
  DType dtype;
};

struct TensorMapRef {
  BufferRef buffer;
  TensorMap map;
};

// The first word of a CUDA kernel's Host. Its other words follow as zeros.
struct HostRef {};

// One 8-byte word of a kernel's Args, or the words of a tensor map.
using Argument = std::variant<Index, BufferRef, ScalarRef, TensorMapRef, HostRef>;

struct Launch {
  Source source;
  Geometry geometry;
  std::vector<Argument> arguments;
};

// A function of the host in place of a kernel.
struct HostCall {
  std::string_view name;  // a literal, for `explain`
  HostFunction function;
  std::vector<Argument> arguments;
};

struct Fill {
  BufferRef buffer;
  Index bytes = 0;
  std::uint8_t byte = 0;
};

// Another op, which the runtime plans in turn. An output may share memory with an input only where
// that op works in place.
struct Call {
  struct View {
    BufferRef buffer;
    Layout layout;
  };

  OwnedOp op;
  std::vector<View> tensors;
  Index terms = 0;  // see Request
};

// Runs the steps up to its EndRepeat `count` times, at least once. From one round to the next,
// cursor i moves by strides[i] bytes; after the last, it is back where it was. An op whose program
// has loops cannot be the subject of a Call.
struct Repeat {
  static constexpr int kMostNested = 128;

  Index count = 1;
  std::vector<Index> strides{};
};
struct EndRepeat {};

using Step = std::variant<Launch, Fill, Call, HostCall, Repeat, EndRepeat>;

// Those of a launch or a host call; none for the other steps.
std::span<Argument> arguments_of(Step& step);
std::span<const Argument> arguments_of(const Step& step);

// What a family adds to `explain`: a number, or a list of lists of integers.
struct Fact {
  std::string_view name;  // a literal
  std::variant<double, std::vector<Dims>> value;
};

struct Program {
  std::vector<Step> steps{};
  Index scratch_bytes = 0;
  std::vector<Fact> facts{};

  // Memory private to one run, with any contents, aligned to 256 bytes.
  BufferRef scratch(Index bytes);
};

}  // namespace accy
