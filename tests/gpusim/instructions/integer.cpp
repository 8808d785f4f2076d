// Integer arithmetic, comparison, logic and bit manipulation.
#include <algorithm>
#include <limits>

#include "tests/gpusim/instructions/lanes.hpp"

namespace gpusim {
namespace {

using I = const Instruction&;
__extension__ using Wide = __int128;

Wide value_of(u64 bits, Type type) {
  const u64 extended = extend(bits, type);
  return is_signed(type) ? Wide{static_cast<s64>(extended)} : Wide{extended};
}

u64 high_product(u64 a, u64 b, Type type) {
  __extension__ using Unsigned = unsigned __int128;
  return static_cast<Unsigned>(value_of(a, type)) * value_of(b, type) >> bits_of(type);
}

u64 saturate(Wide value) { return std::clamp<Wide>(value, INT32_MIN, INT32_MAX); }

// add, sub and mad with a carry in or out. The carry flag lives in the warp.
enum CarryMode : u32 { kCarryIn = 1, kCarryOut = 2, kSubtract = 4, kLow = 8, kHigh = 16 };

void carry_chain(Warp& warp, I i, u32 mask) {
  const u64 all = low_bits(bits_of(i.type));
  for (const u32 lane : Lanes(mask)) {
    u64 a = warp.get(i.in[0], lane);
    if ((i.mode & kLow) != 0) a *= warp.get(i.in[1], lane);
    if ((i.mode & kHigh) != 0) a = high_product(a, warp.get(i.in[1], lane), i.type);
    const Wide b = Wide{warp.get(i.in.back(), lane) & all} +
                   ((i.mode & kCarryIn) != 0 ? warp.carry >> lane & 1 : 0);
    const Wide sum = (a & all) + ((i.mode & kSubtract) != 0 ? -b : b);
    warp.set(i.out[0], lane, static_cast<u64>(sum));
    if ((i.mode & kCarryOut) == 0) continue;
    warp.carry = (warp.carry & ~(1U << lane)) | (sum < 0 || sum > all ? 1U << lane : 0);
  }
}

Execute decode_carry(Decoder& d, Type type, bool carry_out) {
  const std::string_view op = d.opcode();
  u32& mode = d.instruction().mode;
  mode = (op.ends_with('c') ? kCarryIn : 0U) | (carry_out ? kCarryOut : 0U) |
         (op.starts_with("sub") ? kSubtract : 0U);
  if (op.starts_with("mad")) mode |= d.require({"lo", "hi"}) == 0 ? kLow : kHigh;
  d.operands(type, op.starts_with("mad") ? 3 : 2);
  return carry_chain;
}

template <class Result, class Source>
Execute wide_multiply(bool add) {
  using Sum = std::make_unsigned_t<Result>;
  if (!add) return lanewise<[](Source a, Source b) -> Result { return Result{a} * b; }>;
  return lanewise<[](Source a, Source b, Sum c) -> Sum { return Result{a} * b + c; }>;
}

Execute decode_multiply(Decoder& d, Type type) {
  const bool add = d.opcode().starts_with("mad");
  const int part = d.require({"lo", "hi", "wide"});
  if (part == 2) {
    const Type doubled = static_cast<Type>(static_cast<int>(type) + 1);
    d.write(0, doubled);
    d.read(1, type);
    d.read(2, type);
    if (add) d.read(3, doubled);
    if (type == Type::s32) return wide_multiply<s64, s32>(add);
    if (type == Type::u32) return wide_multiply<u64, u32>(add);
    return type == Type::s16 ? wide_multiply<s32, s16>(add) : wide_multiply<u32, u16>(add);
  }
  d.operands(type, add ? 3 : 2);
  if (d.opcode().ends_with("24")) {
    d.instruction().mode = part * 16;
    return scalar(d, [](I i, u64 a, u64 b, u64 c, u64) -> u64 {
      const auto narrow = [&](u64 x) { return static_cast<s64>(extend(x << 8, i.type)) >> 8; };
      return (narrow(a) * narrow(b) >> i.mode) + c;
    });
  }
  if (part == 1) {
    return scalar(d, [](I i, u64 a, u64 b, u64 c, u64) { return high_product(a, b, i.type) + c; });
  }
  return for_width(type, [&]<class T>(T) -> Execute {
    if (add) return lanewise<[](T a, T b, T c) -> T { return a * b + c; }>;
    return lanewise<[](T a, T b) -> T { return a * b; }>;
  });
}

// Division by zero gives an unspecified value and no fault.
template <bool kRemainder>
u64 divide(I i, u64 a, u64 b, u64, u64) {
  a = extend(a, i.type);
  b = extend(b, i.type);
  if (b == 0) return ~u64{0};
  if (!is_signed(i.type)) return kRemainder ? a % b : a / b;
  if (b == ~u64{0}) return kRemainder ? 0 : -a;
  const s64 x = static_cast<s64>(a);
  const s64 y = static_cast<s64>(b);
  return kRemainder ? x % y : x / y;
}

Execute decode_comparison(Decoder& d, Type result, Type type) {
  const int test = d.require({"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs"});
  const Execute compare = for_integer(type, [&]<class T>(T) -> Execute {
    switch (test < 6 ? test : test - 4) {
      case 0: return lanewise<[](T a, T b) { return predicate(a == b); }>;
      case 1: return lanewise<[](T a, T b) { return predicate(a != b); }>;
      case 2: return lanewise<[](T a, T b) { return predicate(a < b); }>;
      case 3: return lanewise<[](T a, T b) { return predicate(a <= b); }>;
      case 4: return lanewise<[](T a, T b) { return predicate(a > b); }>;
      default: return lanewise<[](T a, T b) { return predicate(a >= b); }>;
    }
  });
  return finish_comparison(d, compare, result, type);
}

u64 extract_field(I i, u64 a, u64 position, u64 length, u64) {
  const u64 width = bits_of(i.type);
  position &= 0xff;
  length &= 0xff;
  const u64 taken = position < width ? std::min(length, width - position) : 0;
  const u64 field = taken > 0 ? a >> position & low_bits(taken) : 0;
  const bool negative =
      is_signed(i.type) && length > 0 && (a >> std::min(position + length - 1, width - 1) & 1) != 0;
  return negative ? field | ~low_bits(taken) : field;
}

u64 insert_field(I, u64 field, u64 base, u64 position, u64 length) {
  position &= 0xff;
  if (position >= 64) return base;
  const u64 mask = low_bits(length & 0xff) << position;
  return (base & ~mask) | (field << position & mask);
}

u64 permute_bytes(I i, u64 a, u64 b, u64 selector, u64) {
  // The named modes are fixed selectors, chosen by the low two bits.
  static constexpr u16 kModes[6][4] = {
      {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
      {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
      {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
  if (i.mode > 0) selector = kModes[i.mode - 1][selector & 3];
  u64 result = 0;
  for (u32 at = 0; at < 4; ++at, selector >>= 4) {
    const u64 byte = (b << 32 | a) >> 8 * (selector & 7) & 0xff;
    result |= ((selector & 8) != 0 ? (byte >> 7) * 0xff : byte) << 8 * at;
  }
  return result;
}

u64 find_nth_set(I, u64 mask, u64 base, u64 offset_bits, u64) {
  const s32 offset = static_cast<s32>(offset_bits);
  if (offset == 0) return base < 32 && (mask >> base & 1) != 0 ? base : kAllLanes;
  s64 left = std::abs(s64{offset});
  for (u64 at = base; at < 32; at += offset > 0 ? 1 : -1) {
    if ((mask >> at & 1) != 0 && --left == 0) return at;
  }
  return kAllLanes;
}

// dp4a and dp2a. `mode` is the byte of b at which dp2a starts, or 4 for dp4a.
u64 dot_product(I i, u64 a, u64 b, u64 sum, u64) {
  const u32 terms = i.mode == 4 ? 4 : 2;
  const Type a_type = terms == 4 ? (is_signed(i.type) ? Type::s8 : Type::u8)
                                 : (is_signed(i.type) ? Type::s16 : Type::u16);
  const Type b_type = is_signed(i.source_type) ? Type::s8 : Type::u8;
  for (u32 k = 0; k < terms; ++k) {
    sum += extend(a >> k * (32 / terms), a_type) * extend(b >> 8 * (k + i.mode % 4), b_type);
  }
  return sum;
}

Execute decode_shift(Decoder& d, Type type) {
  d.write(0, type);
  d.read(1, type);
  d.read(2, Type::u32);
  if (d.opcode() == "shl") {
    return for_width(type, []<class T>(T) -> Execute {
      return lanewise<[](T a, u32 n) -> T { return n < 8 * sizeof(T) ? a << n : 0; }>;
    });
  }
  return for_integer(type, []<class T>(T) -> Execute {
    return lanewise<[](T a, u32 n) -> T {
      constexpr u32 kLast = 8 * sizeof(T) - 1;
      return n <= kLast || std::is_signed_v<T> ? (a >> std::min(n, kLast)) : 0;
    }>;
  });
}

Execute decode_bits(Decoder& d, Type type) {
  const std::string_view op = d.opcode();
  u32& mode = d.instruction().mode;
  if (op == "shl" || op == "shr") return decode_shift(d, type);
  if (op == "popc" || op == "clz" || op == "bfind") {
    d.write(0, Type::u32);
    d.read(1, type);
    if (op == "popc") {
      return for_width(type, []<class T>(T) -> Execute {
        return lanewise<[](T a) -> u32 { return std::popcount(a); }>;
      });
    }
    if (op == "clz") {
      return scalar(
          d, [](I i, u64 a, u64, u64, u64) -> u64 { return bits_of(i.type) - std::bit_width(a); });
    }
    mode = d.take("shiftamt");
    return scalar(d, [](I i, u64 a, u64, u64, u64) -> u64 {
      const u64 width = std::bit_width(value_of(a, i.type) < 0 ? ~extend(a, i.type) : a);
      return width > 0 && i.mode != 0 ? bits_of(i.type) - width : width - 1;
    });
  }
  if (op == "bfe" || op == "bfi") {
    const size_t values = op == "bfe" ? 1 : 2;
    d.write(0, type);
    for (size_t at = 1; at <= values + 2; ++at) d.read(at, at <= values ? type : Type::u32);
    return scalar(d, op == "bfe" ? extract_field : insert_field);
  }
  if (op == "brev") {
    d.operands(type, 1);
    return scalar(d, [](I i, u64 a, u64, u64, u64) {
      u64 reversed = 0;
      for (u32 n = bits_of(i.type); n > 0; --n, a >>= 1) reversed = reversed << 1 | (a & 1);
      return reversed;
    });
  }
  if (op == "lop3") {
    d.operands(type, 4);
    return lanewise<[](u32 a, u32 b, u32 c, u32 table) {
      const auto row = [&](u32 n) {
        return (-(table >> (n + 1) & 1) & c) | (-(table >> n & 1) & ~c);
      };
      return (a & ((b & row(6)) | (~b & row(4)))) | (~a & ((b & row(2)) | (~b & row(0))));
    }>;
  }
  if (op == "shf") {
    mode = d.require({"l", "r"}) + 2 * d.require({"wrap", "clamp"});
    d.operands(type, 3);
    return scalar(d, [](I i, u64 a, u64 b, u64 n, u64) {
      n = i.mode >= 2 ? std::min<u64>(n, 32) : n & 31;
      return (b << 32 | a) >> ((i.mode & 1) != 0 ? n : 32 - n);
    });
  }
  if (op == "bmsk" || op == "szext") {
    mode = d.require({"wrap", "clamp"});
    d.operands(type, 2);
    if (op == "szext") {
      return scalar(d, [](I i, u64 a, u64 n, u64, u64) {
        return extract_field(i, a, 0, i.mode != 0 ? std::min<u64>(n, 32) : n & 31, 0);
      });
    }
    return scalar(d, [](I i, u64 start, u64 n, u64, u64) -> u64 {
      if (i.mode == 0) return low_bits(n & 31) << (start & 31);
      return start < 32 ? low_bits(n) << start : 0;
    });
  }
  if (op != "prmt" && op != "fns") return nullptr;
  if (op == "prmt") mode = 1 + d.choose({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"});
  d.operands(type, 3);
  return scalar(d, op == "prmt" ? permute_bytes : find_nth_set);
}

template <class T>
Execute simple_operation(std::string_view op) {
  if (op == "add") return lanewise<[](T a, T b) -> T { return a + b; }>;
  if (op == "sub") return lanewise<[](T a, T b) -> T { return a - b; }>;
  if (op == "and") return lanewise<[](T a, T b) -> T { return a & b; }>;
  if (op == "or") return lanewise<[](T a, T b) -> T { return a | b; }>;
  if (op == "xor") return lanewise<[](T a, T b) -> T { return a ^ b; }>;
  if (op == "not") return lanewise<[](T a) -> T { return ~a; }>;
  if (op == "neg") return lanewise<[](T a) -> T { return -a; }>;
  return nullptr;
}

}  // namespace

Execute decode_integer(Decoder& d) {
  const std::string_view op = d.opcode();
  Instruction& instruction = d.instruction();
  const Type type = instruction.type = d.take_type();
  instruction.unit = Unit::integer;
  if (op == "setp") return decode_comparison(d, Type::pred, type);
  if (op == "set") return decode_comparison(d, type, d.take_type());
  if (is_float(type)) return nullptr;
  if (const bool out = d.take("cc"); out || op == "addc" || op == "subc" || op == "madc") {
    return decode_carry(d, type, out);
  }
  if ((op == "add" || op == "sub") && type == Type::s32 && d.take("sat")) {
    instruction.mode = op == "sub";
    d.operands(type, 2);
    return scalar(d, [](I i, u64 a, u64 b, u64, u64) {
      return saturate(value_of(a, i.type) + (i.mode != 0 ? -1 : 1) * value_of(b, i.type));
    });
  }
  if (const Execute simple = for_width(type, [&]<class T>(T) { return simple_operation<T>(op); })) {
    d.operands(type, op == "not" || op == "neg" ? 1 : 2);
    return simple;
  }
  if (op == "mul" || op == "mad" || op == "mul24" || op == "mad24") return decode_multiply(d, type);
  if (op == "div" || op == "rem") {
    d.operands(type, 2);
    return scalar(d, op == "div" ? divide<false> : divide<true>);
  }
  if (op == "min" || op == "max") {
    d.operands(type, 2);
    return for_integer(type, [&]<class T>(T) -> Execute {
      if (op == "min") return lanewise<[](T a, T b) { return a < b ? a : b; }>;
      return lanewise<[](T a, T b) { return a < b ? b : a; }>;
    });
  }
  if (op == "abs" || op == "sad") {
    d.operands(type, op == "abs" ? 1 : 3);
    return scalar(d, [](I i, u64 a, u64 b, u64 c, u64) {
      const Wide difference = value_of(a, i.type) - value_of(b, i.type);
      return static_cast<u64>(difference < 0 ? -difference : difference) + c;
    });
  }
  if (op == "cnot") {
    d.operands(type, 1);
    return scalar(d, [](I i, u64 a, u64, u64, u64) -> u64 { return extend(a, i.type) == 0; });
  }
  if (op == "dp4a" || op == "dp2a") {
    instruction.source_type = d.take_type();
    instruction.mode = op == "dp4a" ? 4 : 2 * d.require({"lo", "hi"});
    d.operands(type, 3);
    return scalar(d, dot_product);
  }
  return decode_bits(d, type);
}

Execute finish_comparison(Decoder& d, Execute compare, Type result, Type source) {
  Instruction& instruction = d.instruction();
  d.write(0, result);
  d.read(1, source);
  d.read(2, source);
  const int combine = d.choose({"and", "or", "xor"});
  if (combine < 0 && result == Type::pred && instruction.out.size() == 1) return compare;
  if (result != Type::pred && size_of(result) != 4) d.unsupported();
  if (combine < 0) {
    d.read_constant(kAllLanes, Type::pred);
  } else {
    d.read(3, Type::pred);
  }
  d.read_constant(result == Type::f32 ? std::bit_cast<u32>(1.0F) : kAllLanes, Type::b32);
  instruction.inner = compare;
  instruction.offset = combine;
  return [](Warp& warp, I i, u32 mask) {
    const u32 other = warp.true_lanes(i.in[2]);
    i.inner(warp, i, mask);
    u32 holds = warp.true_lanes(i.out[0]);
    for (const Reg out : i.out) {
      const u32 value = i.offset <= 0   ? holds & other
                        : i.offset == 1 ? holds | other
                                        : holds ^ other;
      for (const u32 lane : Lanes(mask)) {
        warp.set(out, lane, (value >> lane & 1) * warp.get(i.in[3], lane));
      }
      holds = ~holds;
    }
  };
}

}  // namespace gpusim
