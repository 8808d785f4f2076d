// A PTX module as written: no name is resolved and no opcode is understood yet.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace gpusim {

// clang-format off
enum class Type : std::uint8_t {
  pred, b8, b16, b32, b64, b128, u8, u16, u32, u64, s8, s16, s32, s64,
  f16, f16x2, bf16, bf16x2, tf32, f32, f64
};
// clang-format on

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using s8 = std::int8_t;
using s16 = std::int16_t;
using s32 = std::int32_t;
using s64 = std::int64_t;

std::optional<Type> type_named(std::string_view name);
u32 size_of(Type type);
inline bool is_signed(Type type) { return type >= Type::s8 && type <= Type::s64; }
inline bool is_float(Type type) { return type >= Type::f16; }

enum class Space : u8 { generic, reg, global, shared, local, param, constant };

struct PtxError : std::runtime_error {
  PtxError(u32 line, const std::string& what)
      : std::runtime_error("PTX line " + std::to_string(line) + ": " + what) {}
};

struct Operand {
  enum class Kind : u8 {
    name,     // plus `value`
    integer,  // `value`
    f32,      // bits in `value`
    f64,
    vector,   // {items} or (items)
    pair,     // item|item
    address,  // [item] or [item, {coordinates}]
    // Names become these when a kernel is linked.
    reg,             // number `id`, plus `value` inside an address
    label,           // number `id`
    dynamic_shared,  // plus `value`
  };
  Kind kind = Kind::integer;
  bool negated = false;
  u32 id = 0;
  s64 value = 0;
  std::string name;
  std::vector<Operand> items;
};

struct Variable {
  std::string name;
  Space space = Space::reg;
  Type type = Type::b8;
  u32 alignment = 1;
  u32 range = 0;  // name<range> declares that many registers
  u64 bytes = 0;
  bool external = false;
  std::vector<Operand> initializer;
};

struct Statement {
  enum class Kind : u8 { instruction, label, declaration, scope };
  Kind kind = Kind::instruction;
  u32 line = 0;
  std::string name;  // an opcode with its modifiers, or a label
  std::optional<Operand> guard;
  std::vector<Operand> operands;
  std::optional<Variable> variable;
  std::vector<Statement> body;
};

struct Function {
  std::string name;
  bool is_kernel = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  u32 max_threads = 0;
  u32 required_threads = 0;
  std::vector<Statement> body;
};

struct PtxModule {
  int version = 0;  // 90 for 9.0
  int target = 0;   // 90 for sm_90
  bool exact_target = false;
  std::vector<Variable> variables;
  std::vector<Function> functions;  // definitions only
};

PtxModule parse_ptx(std::string_view text);

}  // namespace gpusim
