// Moves, selections and conversions.
#include "tests/gpusim/instructions/formats.hpp"
#include "tests/gpusim/instructions/lanes.hpp"

namespace gpusim {
namespace {

using I = const Instruction&;

void move_each(Warp& warp, I i, u32 mask) {
  for (size_t at = 0; at < i.out.size(); ++at) {
    for (const u32 lane : Lanes(mask)) warp.set(i.out[at], lane, warp.get(i.in[at], lane));
  }
}

void unpack(Warp& warp, I i, u32 mask) {
  for (const u32 lane : Lanes(mask)) {
    u64 whole = warp.get(i.in[0], lane);
    for (const Reg part : i.out) {
      warp.set(part, lane, whole & low_bits(i.mode));
      whole >>= i.mode;
    }
  }
}

u64 pack(I i, u64 a, u64 b, u64 c, u64 d) {
  u64 whole = 0;
  for (const u64 part : {d, c, b, a}) whole = whole << i.mode | (part & low_bits(i.mode));
  return whole;
}

Execute decode_mov(Decoder& d) {
  const Type type = d.take_type();
  const std::string& name = d.operand(1).name;
  if (name == "%clock" || name == "%clock64" || name == "%globaltimer") {
    d.write(0, type);
    return [](Warp& warp, I i, u32 mask) {
      warp.grid->clock += 1000;
      for (const u32 lane : Lanes(mask)) warp.set(i.out[0], lane, warp.grid->clock);
    };
  }
  const size_t outs = d.operand(0).items.size();
  const size_t ins = d.operand(1).items.size();
  const u32 part_bits = d.instruction().mode = bits_of(type) / std::max<size_t>({outs, ins, 1});
  const Type part = part_bits == 64 ? Type::b64 : Type::b32;
  d.write(0, outs > 1 ? part : type);
  d.read(1, ins > 1 ? part : type);
  if (type == Type::b128) return part_bits >= 64 ? move_each : nullptr;
  if (outs > 1) return unpack;
  if (ins > 1) return scalar(d, pack);
  return size_of(type) == 8 ? resize<u64, u64> : resize<u32, u32>;
}

double round_to_whole(double x, Rounding rounding) {
  switch (rounding) {
    case Rounding::nearest: return std::nearbyint(x);
    case Rounding::zero: return std::trunc(x);
    case Rounding::down: return std::floor(x);
    default: return std::ceil(x);
  }
}

long double integer_value(u64 bits, Type type) {
  const u64 value = extend(bits, type);
  return is_signed(type) ? static_cast<long double>(static_cast<s64>(value)) : value;
}

u64 clamp_to_integer(long double x, Type type) {
  const u64 most = low_bits(bits_of(type) - is_signed(type));
  if (x >= most) return most;
  if (!is_signed(type)) return x > 0 ? static_cast<u64>(x) : 0;
  return x <= static_cast<s64>(~most) ? ~most : static_cast<s64>(x);
}

double float_source(I i, u64 bits) {
  double x = to_double(bits, i.source_type);
  if ((i.mode & kFtz) != 0 && i.source_type == Type::f32) x = flush_subnormal(x, Type::f32);
  return (i.mode & kWhole) != 0 ? round_to_whole(x, i.rounding) : x;
}

u64 float_result(I i, double x) {
  const Type type = element_of(i.type);
  if ((i.mode & kSat) != 0) x = x > 0 ? std::min(x, 1.0) : 0;
  if ((i.mode & kRelu) != 0 && x <= 0) x = 0;
  if ((i.mode & kTiesAway) != 0) x *= 1 + 0x1p-40;
  u64 bits = from_double(x, type, i.rounding);
  if ((i.mode & kFinite) != 0 && std::isinf(to_double(bits, type))) {
    bits -= type == Type::tf32 ? 1 << 13 : 1;
  }
  if ((i.mode & kFtz) == 0 || type != Type::f32) return bits;
  return from_double(flush_subnormal(to_double(bits, type), type), type);
}

u64 float_to_float(I i, u64 a, u64 b, u64, u64) {
  const u64 first = float_result(i, float_source(i, a));
  return is_packed(i.type) ? first << 16 | float_result(i, float_source(i, b)) : first;
}

u64 float_to_integer(I i, u64 a, u64, u64, u64) {
  const double x = float_source(i, a);
  if (!std::isnan(x)) return clamp_to_integer(x, i.type);
  const bool wide = i.source_type == Type::f64 || size_of(i.type) == 8;
  return wide ? extend(u64{1} << (bits_of(i.type) - 1), i.type) : 0;
}

u64 integer_to_float(I i, u64 a, u64, u64, u64) {
  const long double exact = integer_value(a, i.source_type);
  const auto nearest = static_cast<double>(exact);
  const auto rest = static_cast<double>(exact - nearest);
  if (i.type != Type::f64) return float_result(i, sticky_sum(nearest, rest));
  const bool up = i.rounding == Rounding::up || (i.rounding == Rounding::zero && exact < 0);
  const bool step = i.rounding != Rounding::nearest && (up ? rest > 0 : rest < 0);
  return float_result(i, step ? std::nextafter(nearest, rest * INFINITY) : nearest);
}

template <class Pick>
Execute for_any_integer(Type type, Pick pick) {
  if (size_of(type) > 1) return for_integer(type, pick);
  return is_signed(type) ? pick(s8{}) : pick(u8{});
}

Execute integer_to_integer(Decoder& d, Type to, Type from) {
  if (d.take("sat")) {
    return scalar(d, [](I i, u64 a, u64, u64, u64) {
      return clamp_to_integer(integer_value(a, i.source_type), i.type);
    });
  }
  if (size_of(to) >= 4) {
    return for_any_integer(from, [&]<class From>(From) {
      return size_of(to) == 8 ? resize<u64, From> : resize<u32, From>;
    });
  }
  if (size_of(to) > size_of(from)) {
    return scalar(
        d, [](I i, u64 a, u64, u64, u64) { return extend(extend(a, i.source_type), i.type); });
  }
  return for_any_integer(
      to, [&]<class To>(To) { return size_of(from) == 8 ? resize<To, u64> : resize<To, u32>; });
}

Execute decode_cvt(Decoder& d) {
  Instruction& i = d.instruction();
  const Type to = i.type = d.take_type();
  const Type from = i.source_type = d.take_type();
  d.write(0, to);
  d.read(1, from);
  if (is_packed(to)) d.read(2, from);
  if (!is_float(to) && !is_float(from)) return integer_to_integer(d, to, from);
  i.unit = to == Type::f64 || from == Type::f64 ? Unit::f64 : Unit::f32;
  const int whole = d.choose({"rni", "rzi", "rmi", "rpi"});
  i.rounding = whole >= 0 ? static_cast<Rounding>(whole) : d.take_rounding();
  i.mode = (d.take("ftz") ? kFtz : 0U) | (d.take("sat") ? kSat : 0U) |
           (d.take("relu") ? kRelu : 0U) | (d.take("satfinite") ? kFinite : 0U) |
           (whole >= 0 ? kWhole : 0U) | (d.take("rna") ? kTiesAway : 0U);
  if (i.mode == 0 && i.rounding == Rounding::nearest && to == Type::f32) {
    if (from == Type::s32) return resize<float, s32>;
    if (from == Type::bf16) return lanewise<[](u32 a) { return a << 16; }>;
    if (from == Type::f16) {
      return lanewise<[](u32 a) {
        return (a & 0x7fff) <= 0x7c00 ? half_to_float(a) : std::bit_cast<float>(kCanonicalNan);
      }>;
    }
  }
  if (!is_float(from)) return scalar(d, integer_to_float);
  return scalar(d, is_float(to) ? float_to_float : float_to_integer);
}

Execute decode_address_space(Decoder& d) {
  const bool to_space = d.take("to");
  const Space space = d.instruction().space = d.take_space();
  if (d.opcode() == "isspacep") {
    d.write(0, Type::pred);
    d.read(1, Type::u64);
    return scalar(d, [](I i, u64 a, u64, u64, u64) -> u64 {
      if (i.space == Space::global) return predicate(a >= kParamWindow);
      const u64 window = i.space == Space::shared  ? kSharedWindow
                         : i.space == Space::local ? kLocalWindow
                                                   : kParamWindow;
      return predicate(a - window < kWindowBytes);
    });
  }
  d.require({"u64"});
  d.operands(Type::u64, 1);
  if (space != Space::shared) return resize<u64, u64>;
  if (to_space) return lanewise<[](u64 a) { return a - kSharedWindow; }>;
  return lanewise<[](u64 a) { return static_cast<u32>(a) + kSharedWindow; }>;
}

}  // namespace

Execute decode_move(Decoder& d) {
  const std::string_view op = d.opcode();
  d.instruction().unit = Unit::integer;
  if (op == "mov") return decode_mov(d);
  if (op == "cvt") return decode_cvt(d);
  if (op == "cvta" || op == "isspacep") return decode_address_space(d);
  if (op == "mapa") {  // every cluster is one block, so an address maps to itself
    d.take_space();
    const Type type = d.take_type();
    d.write(0, type);
    d.read(1, type);
    return size_of(type) == 8 ? resize<u64, u64> : resize<u32, u32>;
  }
  if (op != "selp" && op != "slct") return nullptr;
  const Type type = d.take_type();
  d.write(0, type);
  d.read(1, type);
  d.read(2, type);
  const Type condition = op == "selp" ? Type::pred : d.take_type();
  d.read(3, condition);
  if (condition != Type::pred) {
    d.filter_input(2,
                   condition == Type::f32 ? lanewise<[](float c) { return predicate(c >= 0); }>
                                          : lanewise<[](s32 c) { return predicate(c >= 0); }>,
                   false);
  }
  return for_width(type, []<class T>(T) -> Execute {
    return lanewise<[](T a, T b, u32 p) { return p != 0 ? a : b; }>;
  });
}

}  // namespace gpusim
