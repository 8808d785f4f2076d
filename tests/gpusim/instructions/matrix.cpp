// Tensor-core instructions: ldmatrix, stmatrix, mma and wgmma. Sums are taken in order of k with
// the host's rounding; PTX leaves both open.
//
// In every fragment, lane 4g + t holds part of row g (column g of B), from position t along it.
#include <charconv>

#include "tests/gpusim/instructions/formats.hpp"
#include "tests/gpusim/instructions/lanes.hpp"
#include "tests/gpusim/machine/access.hpp"
#include "tests/gpusim/machine/tensor_map.hpp"

namespace gpusim {
namespace {

using I = const Instruction&;

constexpr u32 kMaxDepth = 32;
constexpr u32 kMaxColumns = 256;

// These instructions are .aligned: every lane of the warp must execute the same one.
bool converge(Warp& warp, u32 mask) {
  if (warp.live != kAllLanes) {
    warp.fail(*Lanes(mask), CUDA_ERROR_ILLEGAL_INSTRUCTION,
              format("needs a whole warp, but only lanes %08x are alive", warp.live));
  }
  return warp.gather(mask, kAllLanes) != 0;
}

// Lanes 8m to 8m + 7 give the rows of matrix m. `mode` asks for the transpose.
u8* matrix_element(const Access& rows, I i, u32 matrix, u32 lane, u32 half) {
  const u32 along = lane % 4 * 2 + half;
  const u32 across = lane / 4;
  return i.mode != 0 ? rows.host[8 * matrix + along] + 2 * across
                     : rows.host[8 * matrix + across] + 2 * along;
}

void load_matrices(Warp& warp, I i, u32 mask) {
  if (!converge(warp, mask)) return;
  Access rows(warp, low_bits(8 * i.out.size()), i.space, i.in[0], i.offset, 16, Use::read);
  rows.note_read({});
  for (u32 matrix = 0; matrix < i.out.size(); ++matrix) {
    u8* to = warp.lanes<u8>(i.out[matrix]);
    for (u32 at = 0; at < 2 * kLanes; ++at) {
      std::memcpy(to + 2 * at, matrix_element(rows, i, matrix, at / 2, at % 2), 2);
    }
  }
}

void store_matrices(Warp& warp, I i, u32 mask) {
  if (!converge(warp, mask)) return;
  Access rows(warp, low_bits(8 * (i.in.size() - 1)), i.space, i.in[0], i.offset, 16, Use::write);
  for (u32 matrix = 0; matrix + 1 < i.in.size(); ++matrix) {
    const u8* from = warp.lanes<u8>(i.in[matrix + 1]);
    for (u32 at = 0; at < 2 * kLanes; ++at) {
      std::memcpy(matrix_element(rows, i, matrix, at / 2, at % 2), from + 2 * at, 2);
    }
  }
  rows.note_write({}, rows.mask, 0);
}

// Widens `count` packed elements.
template <class T>
void widen(const u8* from, Type type, u32 count, T* to) {
  const auto each = [&]<class Bits>(Bits, auto convert) {
    for (u32 at = 0; at < count; ++at) {
      Bits bits;
      std::memcpy(&bits, from + at * sizeof bits, sizeof bits);
      to[at] = static_cast<T>(convert(bits));
    }
  };
  if constexpr (std::is_same_v<T, double>) {
    each(double{}, [](double x) { return x; });
  } else if constexpr (std::is_same_v<T, u32>) {
    each(u8{}, [&](u8 x) { return type == Type::s8 ? static_cast<s8>(x) : x; });
  } else if (type == Type::f16) {
    each(u16{}, [](u16 x) { return half_to_float(x); });
  } else if (type == Type::bf16) {
    each(u16{}, [](u16 x) { return std::bit_cast<float>(u32{x} << 16); });
  } else {
    each(u32{}, [](u32 x) { return std::bit_cast<float>(x & ~0x1fffU); });
  }
}

// A product's shape and operand types, as one warp sees them.
struct Product {
  static Product of(I i) { return std::bit_cast<Product>(i.offset); }
  u32 per_register() const { return std::max(1U, 4 / size_of(a)); }
  u32 a_registers() const { return m * k / kLanes / per_register(); }
  u32 b_registers() const { return 8 * k / kLanes / per_register(); }

  u16 n;
  u8 m;
  u8 k;
  Type a;
  Type b;
  bool a_in_registers;
  bool saturate;
};

template <class T>
struct Operands {
  // Each register holds 8 rows, or columns, of a strip along k.
  template <class Put>
  static void unpack(const Warp& warp, const Product& p, Type type, Reg reg, u32 strip, Put put) {
    const u32 count = p.per_register();
    T values[4 * kLanes];
    widen(warp.lanes<u8>(reg), type, count * kLanes, values);
    const T* next = values;
    for (u32 line = 0; line < 8; ++line) {
      for (u32 at = 0; at < 4 * count; ++at) put(line, strip * 4 * count + at, *next++);
    }
  }

  void load_a(const Warp& warp, const Product& p, const Reg* regs) {
    const u32 halves = p.m / 8;
    for (u32 r = 0; r < p.a_registers(); ++r) {
      unpack(warp, p, p.a, regs[r], r / halves,
             [&](u32 row, u32 k, T x) { a[r % halves * 8 + row][k] = x; });
    }
  }

  // out = a b + (c, if not null), eight columns at a time.
  void multiply(Warp& warp, I i, const Product& p, const Reg* c) const {
    const bool packed = i.type == Type::f16;
    for (u32 tile = 0; tile < p.n / 8U * (p.m / 8U); ++tile) {
      const u32 row = tile % (p.m / 8) * 8;
      const u32 column = tile / (p.m / 8) * 8;
      T sums[8][8] = {};
      for (u32 k = 0; k < p.k; ++k) {
#pragma GCC unroll 8
        for (u32 y = 0; y < 8; ++y) {
          for (u32 x = 0; x < 8; ++x) sums[y][x] += a[row + y][k] * b[k][column + x];
        }
      }
      const T* flat = &sums[0][0];
      if (packed) {
        add_halves(warp, i.out[tile], c ? c + tile : nullptr, flat);
        continue;
      }
      for (u32 half = 0; half < 2; ++half) {
        T* out = warp.lanes<T>(i.out[2 * tile + half]);
        const T* in = c ? warp.lanes<T>(c[2 * tile + half]) : nullptr;
        for (u32 lane = 0; lane < kLanes; ++lane) {
          out[lane] = add(in ? in[lane] : 0, flat[2 * lane + half], p.saturate);
        }
      }
    }
    warp.grid->counters.tensor_multiplies += u64{p.m} * p.n * p.k;
  }

  static T add(T c, T sum, bool saturate) {
    if (!std::is_integral_v<T> || !saturate) return c + sum;
    return std::clamp<s64>(s64{static_cast<s32>(c)} + static_cast<s32>(sum), INT32_MIN, INT32_MAX);
  }

  [[gnu::noinline]] static void add_halves(Warp& warp, Reg out, const Reg* c, const T* sums) {
    for (u32 lane = 0; lane < kLanes; ++lane) {
      const u32 old = c ? warp.get(*c, lane) : 0;
      const auto sum = [&](u32 half) {
        return from_double(half_to_float(old >> 16 * half) + sums[2 * lane + half], Type::f16);
      };
      warp.set(out, lane, sum(1) << 16 | sum(0));
    }
  }

  T a[16][kMaxDepth];
  T b[kMaxDepth][kMaxColumns];
};

// Sources: A, B and C.
template <class T>
void warp_product(Warp& warp, I i, u32 mask) {
  if (!converge(warp, mask)) return;
  const Product p = Product::of(i);
  Operands<T> operands;
  operands.load_a(warp, p, i.in.data());
  const Reg* b = &i.in[p.a_registers()];
  for (u32 r = 0; r < p.b_registers(); ++r) {
    operands.unpack(warp, p, p.b, b[r], r, [&](u32 n, u32 k, T x) { operands.b[k][n] = x; });
  }
  operands.multiply(warp, i, p, b + p.b_registers());
}

// Reads lines `first` to `first + lines` (rows of A, columns of B) of a matrix in shared memory.
// It is stored in blocks of 8 rows of one swizzle span; `transposed` if a row runs across lines.
template <class T, class Put>
void read_shared_matrix(Warp& warp, u64 descriptor, Type type, bool transposed, u32 first,
                        u32 lines, PendingRead& read, Put put) {
  const auto field = [&](u32 at) -> u32 { return (descriptor >> at & 0x3fff) << 4; };
  const u32 leading = field(16);
  const u32 stride = field(32);
  const u32 swizzle_bytes = descriptor >> 62 == 0 ? 0 : 256 >> (descriptor >> 62);
  const u32 span = std::max(swizzle_bytes, 16U);
  if ((descriptor >> 49 & 7) != 0) {
    warp.fail(0, CUDA_ERROR_ILLEGAL_INSTRUCTION, "a descriptor's base offset is not simulated");
  }
  const u32 width = size_of(type);
  const u32 count = 16 / width;
  for (u32 line = 0; line < lines; line += transposed ? count : 1) {
    for (u32 k = 0; k < 2 * count; k += transposed ? 1 : count) {
      const u32 row = transposed ? k : first + line;
      const u32 byte = (transposed ? first + line : k) * width;
      const bool exchanged = transposed && swizzle_bytes == 0;
      const u32 offset = row % 8 * span + row / 8 * (exchanged ? leading : stride) + byte % span +
                         byte / span * (exchanged ? stride : leading);
      const u32 address = swizzle(field(0) + offset, swizzle_bytes);
      T values[16];
      widen(shared_range(warp, 0, address, 16), type, count, values);
      read.ranges.push_back({address, 16});
      for (u32 at = 0; at < count; ++at) {
        put(line + (transposed ? at : 0), k + (transposed ? 0 : at), values[at]);
      }
    }
  }
}

enum ProductMode : u32 { kNegateA = 1, kNegateB = 2, kTransposeA = 4, kTransposeB = 8 };

// Sources: A or its descriptor, B's descriptor, and whether to accumulate. Each warp of the four
// computes its own 16 rows. The result appears at once, but may not be used before its wait.
template <class T>
void group_product(Warp& warp, I i, u32 mask) {
  if (!converge(warp, mask)) return;
  const Product p = Product::of(i);
  WarpPending& pending = warp.pending();
  if (!pending.products_fenced) {
    warp.fail(0, CUDA_ERROR_LAUNCH_FAILED, "missing wgmma.fence before the first wgmma");
  }
  PendingRead& read = pending.products.items.emplace_back();
  read.group = pending.products.committed + 1;
  Operands<T> operands;
  if (p.a_in_registers) {
    operands.load_a(warp, p, i.in.data());
  } else {
    read_shared_matrix<T>(warp, warp.get(i.in[0], 0), p.a, (i.mode & kTransposeA) != 0,
                          warp.index % 4 * 16, 16, read,
                          [&](u32 row, u32 k, T x) { operands.a[row][k] = x; });
  }
  const bool negate = ((i.mode & kNegateA) != 0) != ((i.mode & kNegateB) != 0);
  read_shared_matrix<T>(warp, warp.get(i.in[i.in.size() - 2], 0), p.b, (i.mode & kTransposeB) != 0,
                        0, p.n, read,
                        [&](u32 n, u32 k, T x) { operands.b[k][n] = negate ? -x : x; });
  begin_read(warp, kAllLanes, read);
  operands.multiply(warp, i, p, warp.get(i.in.back(), 0) != 0 ? i.out.data() : nullptr);
  if (!warp.grid->launch.checks) return;
  for (const Reg out : i.out) warp.register_checker.set_pending(warp, out, read.group);
}

// A wgmma belongs to all four warps, so its end in one of them is its end in all.
void wait_for_products(Warp& warp, I i, u32 mask) {
  if (!converge(warp, mask)) return;
  auto& products = warp.pending().products;
  bool waited = false;
  products.wait(i.mode, [&](const PendingRead& read) {
    end_read(warp, kAllLanes, read);
    warp.register_checker.finish_groups(read.group);
    waited = true;
  });
  if (waited) warp.block->arrive(warp, kNamedBarriers + warp.index / 4, 4, &i);
}

Product decode_product(Decoder& d) {
  const std::string_view shape = d.take_prefixed("m");
  u32 sizes[3] = {};
  const char* next = shape.begin();
  for (u32& size : sizes) {
    if (next != shape.end()) next = std::from_chars(next + 1, shape.end(), size).ptr;
  }
  Instruction& i = d.instruction();
  i.type = d.take_type();
  Product p{.n = static_cast<u16>(sizes[1]),
            .m = static_cast<u8>(std::min(sizes[0], 16U)),
            .k = static_cast<u8>(sizes[2]),
            .a = d.take_type(),
            .b = d.take_type(),
            .a_in_registers = d.operand(1).kind == Operand::Kind::vector,
            .saturate = d.take("satfinite")};
  if (p.k == 0 || p.k > kMaxDepth || p.n > kMaxColumns || p.a_registers() == 0) d.unsupported();
  i.offset = std::bit_cast<s64>(p);
  d.write(0, i.type == Type::f64 ? Type::b64 : Type::b32);
  if (i.out.size() * kLanes * (i.type == Type::f16 ? 2 : 1) != size_t{p.m} * p.n) d.unsupported();
  return p;
}

Execute decode_group_product(Decoder& d) {
  Instruction& i = d.instruction();
  if (d.take("fence")) {
    return [](Warp& warp, I, u32) {
      warp.pending().products_fenced = true;
      warp.register_checker.fence();
    };
  }
  if (d.take("commit_group")) {
    return
        [](Warp& warp, I, u32 mask) { warp.pending().products.committed += converge(warp, mask); };
  }
  if (d.take("wait_group")) {
    i.mode = d.immediate(0);
    return wait_for_products;
  }
  d.require({"mma_async"});
  const Product p = decode_product(d);
  i.flow = Flow::accumulates;
  d.read(1, p.a_in_registers ? Type::b32 : Type::b64);
  d.read(2, Type::b64);
  d.read(3, Type::pred);
  if (!is_float(p.a)) return group_product<u32>;
  i.mode = (d.immediate(4) != 1 ? kNegateA : 0U) | (d.immediate(5) != 1 ? kNegateB : 0U);
  if (size_of(p.a) == 2) {
    if (!p.a_in_registers && d.immediate(6) != 0) i.mode |= kTransposeA;
    if (d.immediate(d.operand_count() - 1) != 0) i.mode |= kTransposeB;
  }
  return group_product<float>;
}

}  // namespace

Execute decode_matrix(Decoder& d) {
  const std::string_view op = d.opcode();
  if (op != "ldmatrix" && op != "stmatrix" && op != "mma" && op != "wgmma") return nullptr;
  Instruction& i = d.instruction();
  d.ignore({"sync", "aligned"});
  i.unit = op.ends_with("matrix") ? Unit::memory : Unit::tensor;
  if (op == "wgmma") return decode_group_product(d);
  if (op == "mma") {
    const Product p = decode_product(d);
    if (!d.take("row") || !d.take("col") || d.take_type() != i.type) d.unsupported();
    d.ignore({"rn"});
    for (size_t at = 1; at <= 3; ++at) d.read(at, p.a == Type::f64 ? Type::b64 : Type::b32);
    if (i.in.size() != p.a_registers() + p.b_registers() + i.out.size()) d.unsupported();
    if (p.a == Type::f64) return warp_product<double>;
    return is_float(p.a) ? warp_product<float> : warp_product<u32>;
  }
  d.require({"m8n8"});
  d.require({"b16"});
  d.require({"x1", "x2", "x4"});
  i.mode = d.take("trans");
  i.space = d.take_space();
  d.read_address(op == "ldmatrix" ? 1 : 0);
  if (op == "ldmatrix") {
    d.write(0, Type::b32);
    return load_matrices;
  }
  d.read(1, Type::b32);
  return store_matrices;
}

}  // namespace gpusim
