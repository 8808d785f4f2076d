// Single instructions, against values worked out from the PTX ISA's definitions or by the host.
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <span>

#include "tests/gpusim/tests/harness.hpp"

// NOLINTBEGIN(performance-inefficient-string-concatenation): instructions read best as one sum
namespace gpusim {
namespace {

using Instructions = SimTest;
using Bits = std::uint64_t;
using Values = std::vector<Bits>;

// Inputs are in a16, a32 and a64, and the same for b. The result is whichever of d16, d32, d64 and
// p was set. `smem`, `lmem` and the address in `gmem` are 64 bytes of scratch.
std::string with_registers(const std::string& body) {
  return R"({
    .reg .b16 a16, b16, d16, h<8>; .reg .b32 a32, b32, d32, lane, r<8>; .reg .pred p, q;
    .reg .b64 a64, b64, d64, at, gmem, x<8>;
    .shared .align 16 .b8 smem[64]; .local .align 16 .b8 lmem[64];
    mov.u32 lane, %tid.x; ld.param.u64 at, [k_param_0]; ld.param.u64 gmem, [k_param_1];
    mad.wide.u32 at, lane, 16, at; ld.global.v2.u64 {a64, b64}, [at];
    cvt.u32.u64 a32, a64; cvt.u16.u64 a16, a64; cvt.u32.u64 b32, b64; cvt.u16.u64 b16, b64;
    mov.b16 d16, 0; mov.b32 d32, 0; mov.b64 d64, 0; setp.ne.u32 p, 0, 0;
    )" + body +
         R"(;
    @p mov.b64 d64, 1; cvt.u64.u32 x0, d32; or.b64 d64, d64, x0; cvt.u64.u16 x0, d16;
    or.b64 d64, d64, x0; st.global.u64 [at], d64; })";
}

Values evaluate(const std::string& body, const Values& a, const Values& b) {
  Values pairs;
  for (size_t i = 0; i < a.size(); ++i) pairs.insert(pairs.end(), {a[i], b[i]});
  const Array data(pairs);
  const CUfunction kernel = load(
      ".version 8.0\n.target sm_90\n.address_size 64\n"
      ".entry k(.param .u64 k_param_0, .param .u64 k_param_1, .param .b64 k_param_2)" +
      with_registers(body));
  EXPECT_CU(run(kernel, {.threads = unsigned(a.size())}, data, Array<char>(64), a[0])) << body;
  pairs = data.read();
  Values results;
  for (size_t i = 0; i < a.size(); ++i) results.push_back(pairs[2 * i]);
  return results;
}

struct Row {
  const char* code;
  Bits want;
  Bits a = 0;
  Bits b = 0;
};

// clang-format off
const Row kRows[] = {
    {"add.sat.s32 d32, 0x7ffffff0, 100", 0x7fffffff},
    {"sub.sat.s32 d32, -0x7ffffff0, 100", 0x80000000},
    {"add.cc.u32 r0, -1, 2; addc.cc.u32 r1, -1, 0; addc.u32 r2, 5, 0; mov.b64 d64, {r0, r2}", 0x600000001},
    {"sub.cc.u64 x0, 0, 1; subc.u64 d64, 7, 2", 4},
    {"mad.lo.cc.u32 r0, -1, -1, -1; madc.hi.u32 d32, -1, -1, 0", 0xffffffff},
    {"mad.wide.s32 d64, -3, 0x40000000, 1", 0xffffffff40000001},
    {"mad.wide.u16 d32, a16, a16, 1", 0xfffe0002, 0xffff},
    {"mul24.lo.s32 d32, 0x00ffffff, 5", 0xfffffffb},
    {"mul24.hi.u32 d32, 0xffffff, 0xffffff", 0xfffffe00},
    {"sad.s32 d32, -5, 3, 100", 108},
    {"dp4a.s32.u32 d32, 0x01ff0203, 0x0a80ff01, 7", 7 + 3 + 2 * 255 - 128 + 10},
    {"dp4a.s32.s32 d32, 0x01ff0203, 0x0a80ff01, 7", 7 + 3 - 2 + 128 + 10},
    {"dp4a.u32.u32 d32, 0x01ff0203, 0x0a80ff01, 7", 7 + 3 + 2 * 255 + 255 * 128 + 10},
    {"dp2a.hi.s32.s32 d32, 0xffff0002, 0x0503ffff, 0", 2 * 3 - 5},
    {"popc.b64 d32, 0xf0000000000000ff", 12},
    {"clz.b32 d32, 0", 32},
    {"clz.b64 d32, 0x100000000", 31},
    {"brev.b32 d32, 0x12345678", 0x1e6a2c48},
    {"brev.b64 d64, 6", 0x6000000000000000},
    {"bfind.u32 d32, 0", 0xffffffff},
    {"bfind.s32 d32, -5", 2},
    {"bfind.shiftamt.u32 d32, 0x100", 23},
    {"bfe.u32 d32, 0xabcd1234, 12, 8", 0xd1},
    {"bfe.s32 d32, 0xabcd1234, 12, 8", 0xffffffd1},
    {"bfe.s32 d32, 0x80000000, 40, 8", 0xffffffff},
    {"bfe.u32 d32, 0xabcd1234, 28, 8", 0xa},
    {"bfe.u64 d64, 0xabcd123400000000, 40, 0", 0},
    {"bfe.s64 d64, 0x0000008000000000, 32, 8", 0xffffffffffffff80},
    {"bfi.b32 d32, 0xff, 0x12345678, 28, 8", 0xf2345678},
    {"bfi.b64 d64, 0xabc, -1, 32, 16", 0xffff0abcffffffff},
    {"bfi.b64 d64, 0xabc, 7, 56, 16", 0xbc00000000000007},
    {"bfi.b64 d64, 0xabc, 7, 0, 64", 0xabc},
    {"bfi.b64 d64, 0xabc, 7, 0, 0", 7},
    {"bfi.b64 d64, 0xabc, 7, 64, 8", 7},
    {"bfi.b64 d64, 0xabc, 7, a32, b32", 0xbc7, 0x104, 0x108},
    {"fns.b32 d32, 0xaaaaaaaa, 3, 1", 3},
    {"fns.b32 d32, 0xaaaaaaaa, 2, -1", 1},
    {"fns.b32 d32, 0xaaaaaaaa, 2, 3", 7},
    {"fns.b32 d32, 0xaaaaaaaa, 2, 0", 0xffffffff},
    {"bmsk.wrap.b32 d32, 1, 2", 6},
    {"bmsk.clamp.b32 d32, 4, 40", 0xfffffff0},
    {"szext.wrap.s32 d32, 0x1f0, 8", 0xfffffff0},
    {"prmt.b32 d32, 0x33221100, 0x77665544, 0x5072", 0x55007722},
    {"prmt.b32 d32, 0x00007f80, 0, 0x9880", 0x00ffff80},
    {"prmt.b32.f4e d32, 0x33221100, 0x77665544, 3", 0x66554433},
    {"prmt.b32.b4e d32, 0x33221100, 0x77665544, 1", 0x66770011},
    {"lop3.b32 d32, 0xf0f0, 0xcccc, 0xaaaa, 0x6a", 0x6a6a},
    {"shf.l.wrap.b32 d32, 0x89abcdef, 0x01234567, 36", 0x12345678},
    {"shf.r.wrap.b32 d32, 0x89abcdef, 0x01234567, 8", 0x6789abcd},
    {"shf.r.clamp.b32 d32, 0x89abcdef, 0x01234567, 36", 0x01234567},
    {"cnot.b32 d32, 0", 1},
    {"setp.lo.u32 p, 1, -1", 1},
    {"setp.eq.u32 q, 1, 1; setp.lt.and.s32 q|p, 3, 2, q", 1},
    {"setp.eq.u32 q, 1, 1; setp.gt.or.s32 p, 2, 3, !q", 0},
    {"mov.pred q, 1; xor.pred p, q, p; not.pred q, q; or.pred p, p, q", 1},
    {"set.lt.f32.s32 d32, -1, 0", 0x3f800000},
    {"set.gt.u32.f32 d32, 0f3f800000, 0f00000000", 0xffffffff},
    {"slct.u32.s32 d32, 1, 2, -1", 2},
    {"mov.b64 {r0, d32}, a64", 0x01234567, 0x0123456789abcdef},
    {"mov.b32 {h0, h1}, a32; mov.b32 d32, {h1, h0}", 0xcdef89ab, 0x89abcdef},
    {"mov.b64 {h0, h1, d16, _}, a64", 0x4567, 0x0123456789abcdef},
    {"mov.b64 d64, {b16, a16, a16, b16}", 0x0002000100010002, 1, 2},
    {".reg .b128 t; mov.b128 t, {a64, b64}; mov.b128 {x0, d64}, t", 9, 8, 9},
    {"cvt.sat.u8.s32 d16, -4", 0},
    {"cvt.sat.s8.u32 d16, 300", 127},
    {"cvt.s32.s8 d32, a32", 0xffffff80, 0x180},
    {"ld.param.u8 d16, [k_param_2+1]", 0x81, 0x8100},
    {"ld.param.s8 d32, [k_param_2+1]", 0xffffff81, 0x8100},
    {"ld.param.u16 d16, [k_param_2+2]", 0x1234, 0x12340000},
    {"ld.param.s16 d32, [k_param_2]", 0xffff8000, 0x8000},
    {"ld.param.s32 d64, [k_param_2]", 0xffffffff80000000, 0x80000000},
    {"ld.param.f32 d32, [k_param_2+4]", 5, 0x500000000},
    {"ld.param.f64 d64, [k_param_2]", 5, 5},
    {"ld.param.v2.u32 {r0, d32}, [k_param_2]", 5, 0x500000000},
    {"ld.param.v4.u8 {h0, h1, d16, h2}, [k_param_2]", 3, 0x04030201},
    {"mov.u64 x0, k_param_2; add.s64 x0, x0, 4; ld.param.u32 d32, [x0]", 5, 0x500000000},
    {"mov.u64 x0, smem; cvta.shared.u64 x0, x0; st.u32 [x0+4], 7; ld.shared.u32 d32, [smem+4]", 7},
    {"mov.u64 x0, lmem; cvta.local.u64 x0, x0; isspacep.local p, x0", 1},
    {"nanosleep.u32 10; @p exit; mov.u32 d32, 1", 1},
    {"st.global.u64 [at], 4; exit", 4},
    // Floats: 1 + 2^-24 lies halfway between neighbours.
    {"add.rn.f32 d32, 0f3f800000, 0f33800000", 0x3f800000},
    {"add.rp.f32 d32, 0f3f800000, 0f33800000", 0x3f800001},
    {"add.rm.f32 d32, 0fbf800000, 0fb3800000", 0xbf800001},
    {"add.rz.f64 d64, 0d3ff0000000000000, 0dbc00000000000000", 0x3fefffffffffffff},
    {"fma.rn.f32 d32, 0f3f800001, 0f3f7ffffe, 0fbf800000", 0xa8800000},
    {"fma.rn.f64 d64, 0d3ff0000000000001, 0d3feffffffffffffe, 0dbff0000000000000", 0xb970000000000000},
    {"div.rz.f32 d32, 0f3f800000, 0f40400000", 0x3eaaaaaa},
    {"add.f32 d32, 0f00000001, 0f00000001", 2},
    {"add.ftz.f32 d32, 0f80000001, 0f80000001", 0x80000000},
    {"mul.sat.f32 d32, 0f40000000, 0f40000000", 0x3f800000},
    {"abs.f64 d64, a64", 0xfff8000000000123, 0xfff8000000000123},
    {"add.rn.f64 d64, a64, b64", 0x7ff8000000000123, 0x7ff8000000000123},
    {"min.f32 d32, 0f00000000, 0f80000000", 0x80000000},
    {"max.f32 d32, 0f7fc00000, 0fbf800000", 0xbf800000},
    {"max.NaN.f32 d32, 0f7fc00000, 0fbf800000", 0x7fffffff},
    {"copysign.f32 d32, 0f80000000, 0f40000000", 0xc0000000},
    {"ex2.approx.ftz.f32 d32, 0fc3000000", 0},
    {"rcp.approx.ftz.f32 d32, 0f40800000", 0x3e800000},
    {"div.approx.f32 d32, 0f3f800000, 0f7f000000", 0},
    {"testp.subnormal.f32 p, 0f00000001", 1},
    {"testp.finite.f64 p, 0d7ff0000000000000", 0},
    {"fma.rn.f16x2 d32, a32, a32, b32", 0x44003c00, 0x40003c00},
    {"add.rn.bf16 d16, a16, b16", 0x3f82, 0x3f81, 0x3b80},
    {"fma.rn.relu.f16 d16, a16, b16, b16", 0, 0xc400, 0x3c00},
    {"setp.lt.f16 p, a16, b16", 1, 0xbc00, 0x0001},
    {"cvt.rn.f16.f32 d16, 0f477ff000", 0x7c00},
    {"cvt.rz.f16.f32 d16, 0f4f000000", 0x7bff},
    {"cvt.rn.satfinite.f16.f32 d16, 0fcf000000", 0xfbff},
    {"cvt.rn.f16.f32 d16, 0f33000000", 0},
    {"cvt.rn.f16.f32 d16, 0f33000001", 1},
    {"cvt.rn.f16.f64 d16, 0d3ff0020000000001", 0x3c01},
    {"cvt.rn.f16.s32 d16, 2049", 0x6800},
    {"cvt.rn.bf16.f32 d16, 0f3f808000", 0x3f80},
    {"cvt.rn.bf16.f32 d16, 0f3f818000", 0x3f82},
    {"cvt.rn.bf16.f32 d16, 0f7f7fffff", 0x7f80},
    {"cvt.rn.bf16.f64 d16, 0d3ff0100000000001", 0x3f81},
    {"cvt.rn.f16x2.f32 d32, 0f3f800000, 0f40000000", 0x3c004000},
    {"cvt.rn.relu.bf16x2.f32 d32, 0fbf800000, 0f40000000", 0x00004000},
    {"cvt.rna.tf32.f32 d32, 0f3f801000", 0x3f802000},
    {"cvt.f32.f16 d32, a16", 0xb3800000, 0x8001},
    {"cvt.f32.bf16 d32, a16", 0xc0490000, 0xc049},
    {"cvt.f64.f16 d64, a16", 0x7ff0000000000000, 0x7c00},
    {"cvt.f64.f32 d64, 0f80000001", 0xb6a0000000000000},
    {"cvt.rn.f32.f64 d32, 0d3ff0000010000000", 0x3f800000},
    {"cvt.rn.f32.f64 d32, 0d3ff0000030000000", 0x3f800002},
    {"cvt.rm.f32.f64 d32, 0dbff0000000000001", 0xbf800001},
    {"cvt.rz.f32.u32 d32, -1", 0x4f7fffff},
    {"cvt.rn.f32.u64 d32, 0x8000008000000001", 0x5f000001},
    {"cvt.rp.f64.s64 d64, 0x20000000000001", 0x4340000000000001},
    {"cvt.rni.f32.f32 d32, 0f40200000", 0x40000000},
    {"cvt.rpi.f64.f64 d64, 0dbfe0000000000000", 0x8000000000000000},
    {"cvt.rmi.s32.f32 d32, 0fbf000000", 0xffffffff},
    {"cvt.sat.f32.f32 d32, 0f7fc00000", 0},
    // Atomics, each followed by a read of what it left.
    {"st.global.u32 [gmem], 3; atom.global.inc.u32 r0, [gmem], 3; ld.global.u32 d32, [gmem]", 0},
    {"st.global.u32 [gmem], 0; atom.global.dec.u32 r0, [gmem], 3; ld.global.u32 d32, [gmem]", 3},
    {"st.global.u32 [gmem], 1; atom.global.cas.b32 r0, [gmem], 1, 8; ld.global.u32 d32, [gmem]", 8},
    {"st.global.u64 [gmem], 2; atom.global.cas.b64 x0, [gmem], 1, 8; ld.global.u64 d64, [gmem]", 2},
    {"st.global.u32 [gmem], 6; atom.global.exch.b32 d32, [gmem], 1", 6},
    {"st.global.u64 [gmem], a64; atom.global.add.u64 d64, [gmem], 1", 0x1ffffffff, 0x1ffffffff},
    {"st.global.u32 [gmem], 6; atom.global.or.b32 r0, [gmem], 3; ld.global.u32 r1, [gmem]; mov.b64 d64, {r0, r1}", 0x700000006},
    {"st.global.u32 [gmem], 1; red.global.add.f32 [gmem], 0f00000001; ld.global.u32 d32, [gmem]", 0},
    {"st.shared.u32 [smem], 1; red.shared.add.f32 [smem], 0f00000001; ld.shared.u32 d32, [smem]", 2},
};
// clang-format on

TEST_F(Instructions, GiveTheValuesThatTheIsaDefines) {
  for (const Row& row : kRows) {
    EXPECT_EQ(evaluate(row.code, {row.a}, {row.b})[0], row.want) << row.code;
  }
}

// These values are gpusim's choice. They must not be what a careless kernel hopes for.
TEST_F(Instructions, SpoilWhatTheIsaLeavesOpen) {
  const Row rows[] = {{"neg.f32 d32, a32", 0x7fffffff},      {"abs.f32 d32, a32", 0x7fffffff},
                      {"sub.f32 d32, a32, b32", 0x7fffffff}, {"cvt.rn.f16.f32 d16, a32", 0x7fff},
                      {"div.u32 d32, a32, b32", 0xffffffff}, {"rem.u32 d32, a32, b32", 0xffffffff}};
  for (const Row& row : rows) {
    EXPECT_EQ(evaluate(row.code, {0xffc00123}, {0})[0], row.want) << row.code;
  }
}

TEST_F(Instructions, OfTheTableAreAcceptedByTheAssembler) {
  std::string bodies;
  for (const Row& row : kRows) bodies += std::string(row.code) + ";\n";
  const std::string source = with_registers(bodies + "ret");
  EXPECT_NO_THROW(
      compile("extern \"C\" __global__ void k(void*, void*, long long) {"
              "asm volatile(R\"(" +
              source + ")\" ::: \"memory\"); }"));
}

// Runs `code` on every pair of the values, and compares with `reference`.
void expect_on_pairs(const std::string& code, std::span<const Bits> values,
                     const std::function<Bits(Bits, Bits)>& reference) {
  Values a;
  Values b;
  for (const Bits x : values) {
    a.insert(a.end(), values.size(), x);
    b.insert(b.end(), values.begin(), values.end());
  }
  const Values got = evaluate(code, a, b);
  for (size_t i = 0; i < got.size(); ++i) {
    ASSERT_EQ(got[i], reference(a[i], b[i])) << code << std::hex << " of " << a[i] << ", " << b[i];
  }
}

__extension__ using Exact = __int128;

struct Integer {
  std::string name() const { return (is_signed ? "s" : "u") + std::to_string(bits); }
  std::string reg(const char* stem) const { return stem + std::to_string(std::max(bits, 16)); }
  Bits wrap(Exact x) const { return Bits(x) & (~Bits{0} >> (64 - bits)); }
  Exact value(Bits x) const {
    return Exact{wrap(x)} - (is_signed && (x >> (bits - 1) & 1) != 0 ? Exact{1} << bits : 0);
  }
  int bits;
  bool is_signed;
};

const Integer kIntegers[] = {{8, false},  {8, true},  {16, false}, {16, true},
                             {32, false}, {32, true}, {64, false}, {64, true}};
constexpr Bits kEdges[] = {0,
                           1,
                           7,
                           15,
                           33,
                           0x80,
                           0x7fff,
                           0x8000,
                           0x7fffffff,
                           0x80000000,
                           0x123456789abcdef0,
                           0x8000000000000000,
                           Bits(-7),
                           Bits(-1)};

TEST_F(Instructions, IntegerOperationsAtEveryWidth) {
  struct Operation {
    std::string name;
    Exact (*reference)(Exact, Exact);
  };
  const Operation operations[] = {
      {"add", [](Exact a, Exact b) { return a + b; }},
      {"sub", [](Exact a, Exact b) { return a - b; }},
      {"mul.lo", [](Exact a, Exact b) -> Exact { return Bits(a) * Bits(b); }},
      {"min", [](Exact a, Exact b) { return a < b ? a : b; }},
      {"max", [](Exact a, Exact b) { return a < b ? b : a; }},
      {"setp.eq", [](Exact a, Exact b) -> Exact { return a == b; }},
      {"setp.ne", [](Exact a, Exact b) -> Exact { return a != b; }},
      {"setp.lt", [](Exact a, Exact b) -> Exact { return a < b; }},
      {"setp.le", [](Exact a, Exact b) -> Exact { return a <= b; }},
      {"setp.gt", [](Exact a, Exact b) -> Exact { return a > b; }},
      {"setp.ge", [](Exact a, Exact b) -> Exact { return a >= b; }}};
  for (const Integer& t : kIntegers) {
    if (t.bits == 8) continue;
    const std::string raw = "b" + std::to_string(t.bits);
    const std::string one = " " + t.reg("d") + ", " + t.reg("a");
    const std::string two = one + ", " + t.reg("b");
    const auto expect = [&](const std::string& code, std::function<Exact(Exact, Exact)> reference) {
      expect_on_pairs(code, kEdges,
                      [&](Bits a, Bits b) { return t.wrap(reference(t.value(a), t.value(b))); });
    };
    for (const auto& [name, reference] : operations) {
      expect(name + "." + t.name() + (name.starts_with("setp") ? " p" + two.substr(4) : two),
             reference);
    }
    const std::string no_zero = "or." + raw + " " + t.reg("b") + ", " + t.reg("b") + ", 2; ";
    expect(no_zero + "div." + t.name() + two, [](Exact a, Exact b) { return a / (b | 2); });
    expect(no_zero + "rem." + t.name() + two, [](Exact a, Exact b) { return a % (b | 2); });
    expect("mul.hi." + t.name() + two, [&](Exact a, Exact b) {
      return (a * (b >> t.bits / 2) + (a * (b & ((Exact{1} << t.bits / 2) - 1)) >> t.bits / 2)) >>
             t.bits / 2;
    });
    expect("mad.lo." + t.name() + two + ", 5",
           [](Exact a, Exact b) { return Bits(a) * Bits(b) + 5; });
    expect("and." + raw + two, std::bit_and<>());
    expect("or." + raw + two, std::bit_or<>());
    expect("xor." + raw + two, std::bit_xor<>());
    expect("not." + raw + one, [](Exact a, Exact) { return ~a; });
    if (t.is_signed) expect("neg." + t.name() + one, [](Exact a, Exact) { return -a; });
    if (t.is_signed) expect("abs." + t.name() + one, [](Exact a, Exact) { return a < 0 ? -a : a; });
    const auto amount = [](Bits b) { return std::min<Bits>(b & 0xffffffff, 64); };
    expect_on_pairs("shl." + raw + one + ", b32", kEdges,
                    [&](Bits a, Bits b) { return amount(b) == 64 ? 0 : t.wrap(a << amount(b)); });
    expect_on_pairs("shr." + t.name() + one + ", b32", kEdges,
                    [&](Bits a, Bits b) { return t.wrap(t.value(a) >> amount(b)); });
    for (const std::string& type : {t.name(), raw}) {
      expect("mov." + type + one, [](Exact a, Exact) { return a; });
      expect_on_pairs("setp.lt.u64 q, a64, b64; selp." + type + two + ", q", kEdges,
                      [&](Bits a, Bits b) { return t.wrap(std::min(a, b)); });
    }
    expect("setp.eq." + raw + " p" + two.substr(4), std::equal_to<>());
    expect("setp.ne." + raw + " p" + two.substr(4), std::not_equal_to<>());
    expect_on_pairs("setp.lt.u64 q, a64, b64; @q not." + raw + one, kEdges,
                    [&](Bits a, Bits b) { return a < b ? t.wrap(~a) : 0; });
    if (t.bits == 64) continue;
    const Integer wide{2 * t.bits, t.is_signed};
    expect_on_pairs("mul.wide." + t.name() + " " + wide.reg("d") + two.substr(4), kEdges,
                    [&](Bits a, Bits b) { return wide.wrap(t.value(a) * t.value(b)); });
  }
}

TEST_F(Instructions, ConversionsBetweenAllIntegerTypes) {
  for (const Integer& from : kIntegers) {
    for (const Integer& to : kIntegers) {
      const Integer holder{std::max(to.bits, 16), to.is_signed};
      expect_on_pairs(
          "cvt." + to.name() + "." + from.name() + " " + to.reg("d") + ", " + from.reg("a"), kEdges,
          [&](Bits a, Bits) { return holder.wrap(to.value(from.value(a))); });
    }
  }
}

template <class T, class Raw>
void expect_float_type_matches_host(const std::string& bits) {
  const auto number = [](Bits x) { return std::bit_cast<T>(Raw(x)); };
  const auto raw = [](T x) -> Bits { return std::bit_cast<Raw>(x); };
  using Limits = std::numeric_limits<T>;
  Values values;
  for (const T x : {T(0), T(-0.0), T(1), T(-2.5), T(0.1), T(300.7), T(-3e9), T(1e19), Limits::max(),
                    Limits::denorm_min(), Limits::infinity(), -Limits::infinity(), T(NAN)}) {
    values.push_back(raw(x));
  }
  const std::string type = ".f" + bits;
  const std::string d = " d" + bits;
  const std::string a = ", a" + bits;
  const std::string sources = a + ", b" + bits;
  // Every NaN is replaced by 1, since its bits are seldom defined.
  const std::string tidy =
      "; setp.nan" + type + " q," + d + "," + d + "; @q mov.b" + bits + d + ", 1";
  const auto expect = [&](const std::string& code, T (*reference)(T, T)) {
    expect_on_pairs(code + tidy, values, [&](Bits x, Bits y) {
      const T result = reference(number(x), number(y));
      return std::isnan(result) ? 1 : raw(result);
    });
  };
  for (const std::string& tail : {type + d, ".rn" + type + d}) {
    expect("add" + tail + sources, [](T x, T y) { return x + y; });
    expect("sub" + tail + sources, [](T x, T y) { return x - y; });
    expect("mul" + tail + sources, [](T x, T y) { return x * y; });
  }
  expect("div.rn" + type + d + sources, [](T x, T y) { return x / y; });
  expect("rcp.rn" + type + d + a, [](T x, T) { return 1 / x; });
  expect("sqrt.rn" + type + d + a, [](T x, T) { return std::sqrt(x); });
  expect("neg" + type + d + a, [](T x, T) { return -x; });
  expect("abs" + type + d + a, [](T x, T) { return std::abs(x); });
  expect("mov" + type + d + a, [](T x, T) { return x; });
  expect("setp.lt" + type + " q" + sources + "; selp" + type + d + sources + ", q",
         [](T x, T y) { return x < y ? x : y; });
  expect("min" + type + d + sources, [](T x, T y) {
    return x == y && std::signbit(y) ? y : x == y ? x : std::fmin(x, y);
  });
  expect("max" + type + d + sources, [](T x, T y) {
    return x == y && std::signbit(x) ? y : x == y ? x : std::fmax(x, y);
  });
  expect("cvt.rzi" + type + type + d + a, [](T x, T) { return std::trunc(x); });
  expect("cvt.rmi" + type + type + d + a, [](T x, T) { return std::floor(x); });

  const std::pair<std::string, bool (*)(T, T)> tests[] = {
      {"eq", [](T x, T y) { return x == y; }}, {"ne", [](T x, T y) { return x < y || x > y; }},
      {"lt", [](T x, T y) { return x < y; }},  {"le", [](T x, T y) { return x <= y; }},
      {"gt", [](T x, T y) { return x > y; }},  {"ge", [](T x, T y) { return x >= y; }}};
  for (const auto& test : tests) {
    for (const bool unordered : {false, true}) {
      const std::string name = "setp." + test.first + (unordered ? "u" : "");
      expect_on_pairs(name + type + " p" + sources, values, [&](Bits x, Bits y) {
        return test.second(number(x), number(y)) ||
               (unordered && std::isunordered(number(x), number(y)));
      });
    }
  }
  expect_on_pairs("setp.num" + type + " p" + sources, values,
                  [&](Bits x, Bits y) { return !std::isunordered(number(x), number(y)); });

  for (const Integer& t : kIntegers) {
    expect_on_pairs("cvt.rn" + type + "." + t.name() + d + ", " + t.reg("a"), kEdges,
                    [&](Bits x, Bits) { return raw(T(t.value(x))); });
    const Exact end = Exact{1} << (t.bits - t.is_signed);
    expect_on_pairs("cvt.rzi." + t.name() + type + " " + t.reg("d") + a, values, [&](Bits x, Bits) {
      const Integer holder{std::max(t.bits, 16), t.is_signed};
      if (std::isnan(number(x))) {  // only the top bit is set if either type has 64 bits
        return holder.wrap(bits == "64" || t.bits == 64 ? t.value(Bits{1} << (t.bits - 1)) : 0);
      }
      const auto whole = Exact(std::clamp<T>(number(x), -1e30, 1e30));
      return holder.wrap(std::clamp(whole, t.is_signed ? -end : 0, end - 1));
    });
  }
}

TEST_F(Instructions, FloatsMatchTheHost) {
  expect_float_type_matches_host<float, std::uint32_t>("32");
  expect_float_type_matches_host<double, std::uint64_t>("64");
}

TEST_F(Instructions, HalvesRoundAsTheHostCompilerDoes) {
  Values floats;
  for (Bits i = 0; i < 1024; ++i) floats.push_back((0x32000000 + i * 0x57800) | (i & 1) << 31);
  const Values got = evaluate("cvt.rn.f16.f32 h0, a32; cvt.f32.f16 d32, h0", floats, floats);
  for (size_t i = 0; i < got.size(); ++i) {
    const float want = static_cast<_Float16>(std::bit_cast<float>(std::uint32_t(floats[i])));
    ASSERT_EQ(got[i], std::bit_cast<std::uint32_t>(want)) << std::hex << floats[i];
  }
}

constexpr const char* kMemoryTypes[] = {"u8",  "s8",  "b8",  "u16", "s16", "b16", "u32",
                                        "s32", "b32", "f32", "u64", "b64", "f64"};

// Stores a vector whose last element is a, checks that element's place and bytes, and loads it
// again.
void expect_round_trip(const std::string& store, const std::string& load, const std::string& place,
                       const std::string& type, int count) {
  const Integer t{std::stoi(type.substr(1)), type[0] == 's'};
  const auto list = [&](const std::string& rest, const std::string& last) {
    std::string items;
    for (int i = 1; i < count; ++i)
      items += (rest.empty() ? t.reg("b") : rest + char('0' + i)) + ", ";
    return count == 1 ? last : "{" + items + last + "}";
  };
  const std::string form = (count > 1 ? ".v" + std::to_string(count) : "") + "." + type + " ";
  const std::string stored = store + form + "[" + place + "+16], " + list("", t.reg("a")) + "; ";
  const std::string last = "[" + place + "+" + std::to_string(16 + (count - 1) * t.bits / 8) + "]";
  const Bits a = 0x8899aabbccddeeff;
  EXPECT_EQ(evaluate(stored + load + ".b8 d16, " + last, {a}, {1})[0], 0xffU) << stored;
  const std::string loaded = load + form +
                             list(t.bits == 64   ? "x"
                                  : t.bits == 32 ? "r"
                                                 : "h",
                                  t.reg("d"));
  EXPECT_EQ(evaluate(stored + loaded + ", [" + place + "+16]", {a}, {1})[0],
            (Integer{std::max(t.bits, 16), t.is_signed}.wrap(t.value(a))))
      << stored << loaded;
}

TEST_F(Instructions, LoadsAndStoresOfEveryTypeAndSpace) {
  const std::array<const char*, 3> kinds[] = {
      {"st.global", "ld.global", "gmem"},
      {"st", "ld", "gmem"},
      {"st.shared", "ld.shared", "smem"},
      {"st.local", "ld.local", "lmem"},
      {"st.volatile.global", "ld.volatile.global", "gmem"},
      {"st.volatile.shared", "ld.volatile.shared", "smem"},
      {"st.relaxed.gpu.global", "ld.relaxed.gpu.global", "gmem"},
      {"st.release.gpu.global", "ld.acquire.gpu.global", "gmem"}};
  for (const auto& [store, load, place] : kinds) {
    for (const std::string type : kMemoryTypes) {
      for (const int count : {1, 2, 4}) {
        if (count < 4 || !type.ends_with("64")) expect_round_trip(store, load, place, type, count);
      }
    }
  }
  EXPECT_EQ(evaluate("st.global.u32 [gmem], a64; ld.global.s8 d64, [gmem+3]", {0x80000000}, {0})[0],
            Bits(-128));
}

TEST_F(Instructions, ReadOnlyLoadsOfEveryType) {
  const Bits a = 0x8899aabbccddeeff;
  for (const std::string type : kMemoryTypes) {
    const Integer t{std::stoi(type.substr(1)), type[0] == 's'};
    const Integer holder{std::max(t.bits, 16), t.is_signed};
    const std::string rest = ", " + t.reg("b");
    for (const std::string& form :
         {type + " " + t.reg("d"), "v2." + type + " {" + t.reg("d") + rest + "}",
          "v4." + type + " {" + t.reg("d") + rest + rest + rest + "}"}) {
      if (form.starts_with("v4") && t.bits == 64) continue;
      EXPECT_EQ(evaluate("ld.global.nc." + form + ", [at]", {a}, {0})[0], holder.wrap(t.value(a)))
          << form;
    }
  }
}

TEST_F(Instructions, AtomicsCombineEveryLane) {
  Values values(64);
  for (size_t i = 0; i < values.size(); ++i) values[i] = i * i - 70;
  const std::pair<std::string, Bits> kinds[] = {
      {"add.u32", 80864 + 5}, {"add.u64", 80864 + 5}, {"min.s32", 0xffffffba}, {"max.s32", 3899},
      {"min.u64", 5},         {"max.u64", Bits(-6)},  {"max.u32", 0xfffffffa}, {"and.b32", 0},
      {"or.b32", 0xffffffff}, {"or.b64", ~Bits{0}}};
  for (const auto& [kind, want] : kinds) {
    const std::string bits = kind.substr(kind.size() - 2);
    for (const std::string space : {".global.", ".shared."}) {
      const std::string place = space == ".global." ? "[gmem]" : "[smem]";
      for (const std::string& start :
           {"atom" + space + kind + " d" + bits + ", ", "red" + space + kind + " "}) {
        const std::string code = "st" + space + "u" + bits + place + ", 5; bar.sync 0;" + start +
                                 place + ", a" + bits + "; bar.sync 0; ld" + space + "u" + bits +
                                 " d" + bits + "," + place;
        EXPECT_EQ(evaluate(code, values, values)[0], want) << code;
      }
    }
  }
}

TEST_F(Instructions, WarpAndBlockCollectives) {
  const std::pair<const char*, Bits (*)(Bits)> rows[] = {
      {"shfl.sync.up.b32 d32, lane, 3, 0, -1", [](Bits l) { return l < 3 ? l : l - 3; }},
      {"shfl.sync.up.b32 r0|p, lane, 3, 0x1800, -1", [](Bits l) -> Bits { return l % 8 >= 3; }},
      {"shfl.sync.down.b32 d32, lane, 3, 0x181f, -1", [](Bits l) { return l % 8 < 5 ? l + 3 : l; }},
      {"shfl.sync.bfly.b32 d32, lane, 5, 31, -1", [](Bits l) { return l ^ 5; }},
      {"shfl.sync.bfly.b32 d32, lane, 40, 0x181f, -1", [](Bits l) { return l & ~Bits{8}; }},
      {"shfl.sync.idx.b32 d32, lane, 9, 0x181f, -1", [](Bits l) { return l / 8 * 8 + 1; }},
      {"setp.lt.u32 q, lane, 5; vote.sync.ballot.b32 d32, !q, -1",
       [](Bits) -> Bits { return 0xffffffe0; }},
      {"setp.lt.u32 q, lane, 16; selp.b32 r0, 0xffff, 0xffff0000, q; vote.sync.all.pred p, q, r0",
       [](Bits l) -> Bits { return l < 16; }},
      {"setp.eq.u32 q, lane, 9; vote.sync.any.pred p, q, -1", [](Bits) -> Bits { return 1; }},
      {"setp.eq.u32 q, lane, 9; vote.sync.uni.pred p, q, -1", [](Bits) -> Bits { return 0; }},
      {"and.b32 r0, lane, 3; match.any.sync.b32 d32, r0, -1",
       [](Bits l) { return Bits{0x11111111} << l % 4; }},
      {"match.all.sync.b64 d32, gmem, -1", [](Bits) -> Bits { return 0xffffffff; }},
      {"redux.sync.add.u32 d32, lane, -1", [](Bits) -> Bits { return 496; }},
      {"redux.sync.add.s32 d32, lane, -1", [](Bits) -> Bits { return 496; }},
      {"redux.sync.or.b32 d32, lane, -1", [](Bits) -> Bits { return 31; }},
      {"sub.s32 r0, lane, 4; redux.sync.min.s32 d32, r0, -1",
       [](Bits) -> Bits { return 0xfffffffc; }},
      {"setp.lt.u32 q, lane, 4; @q activemask.b32 d32",
       [](Bits l) -> Bits { return l < 4 ? 15 : 0; }},
      {"elect.sync r0|q, -1; vote.sync.ballot.b32 r0, q, -1; popc.b32 d32, r0",
       [](Bits) -> Bits { return 1; }},
      {"mov.u32 d32, %lanemask_le", [](Bits l) { return (Bits{2} << l) - 1; }},
      {"setp.lt.u32 q, lane, 7; bar.red.popc.u32 d32, 0, q", [](Bits) -> Bits { return 7; }},
      {"setp.lt.u32 q, lane, 7; bar.red.or.pred p, 0, q", [](Bits) -> Bits { return 1; }},
      {"setp.lt.u32 q, lane, 7; bar.red.and.pred p, 0, q", [](Bits) -> Bits { return 0; }},
      {"and.b32 r0, lane, 1; t: .branchtargets even, odd; brx.idx r0, t; odd: mov.b32 d32, 9; "
       "even: bar.warp.sync -1",
       [](Bits l) { return l % 2 * 9; }}};
  for (const auto& [code, reference] : rows) {
    const Values got = evaluate(code, Values(32), Values(32));
    for (Bits lane = 0; lane < 32; ++lane)
      ASSERT_EQ(got[lane], reference(lane)) << code << ", lane " << lane;
  }
}

TEST_F(Instructions, ThatAreUnknownAreRefusedByName) {
  for (const std::string opcode : {"tex.1d.v4.s32.s32", "add.wrongly.s32", "add.e4m3"}) {
    EXPECT_THAT([&] { evaluate(opcode + " d32, 1, 2", {0}, {0}); },
                testing::ThrowsMessage<std::runtime_error>(
                    testing::HasSubstr("unsupported instruction " + opcode)));
  }
}

}  // namespace
}  // namespace gpusim
// NOLINTEND(performance-inefficient-string-concatenation)
