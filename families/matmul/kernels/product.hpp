// One matrix product of a batch, as the kernels of every device see it.
//
// Args has the pointers a, b, c and e0, e1...; alpha and beta; the sizes m, n and k, of which a
// product covers `slice`; the factors' strides; `batches`, a walk over each WalkTensor; and
// `plane`, the strides of c and the extras along rows and columns. Sizes, rows and columns count
// sums, of which a complex element of c has a cell: see Form.
#pragma once

#include "families/common/kernels/complex.hpp"
#include "families/common/kernels/quantized.hpp"
#include "families/matmul/kernels/constants.hpp"

using given::Acc;             // of alpha, beta and the epilogue's x
using given::apply_epilogue;  // (x, args, place): lanes of Finished
using given::Finished;        // what the epilogue gives
using given::InA;             // of a's elements
using given::InB;             // of b's elements
using given::kChained;        // whether sums may be cut into chains
using given::kChainsVary;     // whether they are only if args.chained says so
using given::kFormA;          // whether a is complex, and conjugated
using given::kFormB;          // and b
using given::kHermitian;      // whether the diagonal of c is made real
using given::kOrderA;         // what may be assumed of a
using given::kOrderB;         // and of b
using given::kPart;           // of c, that is written
using given::kReadsC;         // whether beta is
using given::kRoundsToOdd;    // whether a wide sum goes to a 16-bit c by way of f32
using given::kScales;         // whether alpha is used
using given::Total;           // what the sum of products is read as

using namespace accy::matmul;

// What products are summed in. Integer sums wrap, so their low bits are a narrower Total's.
using Sum = If<kIsFloating<Total>, Total, If<sizeof(Total) == 8, u64, u32>>;

// The sums in a cell.
constexpr int kRowParts = kFormA == Form::real ? 1 : 2;
constexpr int kColumnParts = kFormB == Form::real ? 1 : 2;

// The element of c that a sum belongs to.
ACCY_FN Index element_row(Index row) { return row >> (kRowParts - 1); }
ACCY_FN Index element_column(Index column) { return column >> (kColumnParts - 1); }

// What a factor's imaginary parts are multiplied by.
template <Form Kind>
constexpr int kSign = Kind == Form::conjugate ? -1 : 1;

// The value of a cell, where sum(p, q) is that of part p of a times part q of b.
template <class SumAt>
ACCY_FN auto joined(SumAt sum) {
  using V = decltype(sum(0, 0));
  const auto term = [&](int p, int q, int sign) { return sign < 0 ? V(-sum(p, q)) : sum(p, q); };
  constexpr int kSignA = kSign<kFormA>;
  constexpr int kSignB = kSign<kFormB>;
  if constexpr (kRowParts == 2 && kColumnParts == 2) {
    return Complex<V>{sum(0, 0) + term(1, 1, -kSignA * kSignB),
                      term(0, 1, kSignB) + term(1, 0, kSignA)};
  } else if constexpr (kRowParts == 2 || kColumnParts == 2) {
    return Complex<V>{sum(0, 0), term(kRowParts - 1, kColumnParts - 1, kSignA * kSignB)};
  } else {
    return sum(0, 0);
  }
}

// A kernel that sums only half of a symmetric c sums this one.
constexpr bool kSumsLower = kPart == Part::lower || kPart == Part::symmetric;

ACCY_FN bool is_written(Index row, Index column) {
  return kPart == Part::lower ? column <= row : kPart != Part::upper || column >= row;
}

// sum + a * b, rounded once wherever the machine can.
template <class V>
ACCY_FN V multiply_add(V a, V b, V sum) {
  if constexpr (kIsFloating<Lane<V>>) {
#if defined(__CUDA_ARCH__)
    return fma(a, b, sum);
#elif defined(__FMA__) || defined(__aarch64__)
    return __builtin_elementwise_fma(a, b, sum);
#endif
  }
  return op::add(sum, op::mul(a, b));
}

template <bool Value>
struct Always {
  ACCY_FN constexpr operator bool() const { return Value; }
};

// Whether this launch's sums are cut into chains. Mostly that is known at compile time.
using Chained = If<kChainsVary, bool, Always<kChained>>;

template <class Arguments>
ACCY_FN Chained is_chained(const Arguments& args) {
  if constexpr (kChainsVary) {
    return args.chained;
  } else {
    return Chained{};
  }
}

// Whether a chain ends with that round, counted from 0, if each adds `Terms` to a sum.
template <int Terms = 1>
ACCY_FN bool ends_chain(Chained chained, u32 round) {
  static_assert(kChainDepth % Terms == 0);
  return chained && (round + 1) % (kChainDepth / Terms) == 0;
}

// Adds `low` to `high`, and leaves in `low` what the rounding lost (Kahan, 1965), so that errors do
// not pile up in `high`. A sum that is not finite has lost nothing.
template <class V>
ACCY_FN void carry(V& high, V& low) {
  const V total = high + low;
  const V lost = low - (total - high);
  high = total;
  low = select(lost - lost == splat<V>(0), lost, splat<V>(0));
}

// How many neighbouring outers are the parts of one number.
template <Order Contiguous>
constexpr int kPartsIn =
    Contiguous == Order::pairs_along_depth || Contiguous == Order::strided_pairs ? 2 : 1;

// Pairs are two outer strides apart.
template <Order Contiguous, class T>
struct Factor {
  static constexpr int kParts = kPartsIn<Contiguous>;

  Pointer<T> data;
  Index strides[2];

  ACCY_FN Index outer_stride() const { return Contiguous == Order::along_outer ? 1 : strides[0]; }
  ACCY_FN Index depth_stride() const {
    return Contiguous == Order::along_depth || Contiguous == Order::pairs_along_depth ? kParts
                                                                                      : strides[1];
  }
  ACCY_FN Pointer<T> at(Index outer, Index depth) const {
    const Index part = outer & (kParts - 1);
    return data + (outer - part) * outer_stride() + part + depth * depth_stride();
  }
  ACCY_FN Factor from(Index outer, Index depth) const {
    return {at(outer, depth), {strides[0], strides[1]}};
  }
};

using FactorA = Factor<kOrderA, InA>;
using FactorB = Factor<kOrderB, InB>;

struct Product {
  decltype(Args::batches)::Offsets offsets;
  FactorA a;
  FactorB b;
  Index k;

  ACCY_FN Product(const Args& args, Index batch)
      : offsets(args.batches.at(batch)),
        a{Pointer<InA>{args.a} + offsets[kTensorA], {args.a_outer, args.a_depth}},
        b{Pointer<InB>{args.b} + offsets[kTensorB], {args.b_outer, args.b_depth}},
        k(lesser(args.slice, args.k - offsets[kTensorDepth])) {}
};

// The strides of c or an extra.
ACCY_FN Index row_stride(const Args& args, int tensor) {
  return args.plane.strides[tensor - kTensorC][0];
}
ACCY_FN Index column_stride(const Args& args, int tensor) {
  return args.plane.strides[tensor - kTensorC][1];
}

// The offset of an element of c or an extra.
ACCY_FN Index offset_of(const Args& args, const Product& product, int tensor, Index row,
                        Index column) {
  return product.offsets[tensor] + row * row_stride(args, tensor) +
         column * column_stride(args, tensor);
}

// A finished sum in the type that scaling and the epilogue work in.
template <class V>
ACCY_FN Like<Acc, V> to_accumulator(V sum) {
  if constexpr (kRoundsToOdd) {
    return convert<Acc>(casts::to_odd_f32(convert<Total>(sum)));
  } else if constexpr (kIsComplex<Lane<V>>) {
    return convert<Acc>(sum);
  } else {
    return convert<Acc>(convert<Total>(sum));
  }
}

// scale * x. A real scale takes each part alone, so that one part's infinity or NaN stays its own.
template <class Scale, class V>
ACCY_FN V scaled(Scale scale, V x) {
  if constexpr (kIsComplex<Lane<V>> && !kIsComplex<Scale>) {
    return {scaled(scale, x.re), scaled(scale, x.im)};
  } else {
    return op::mul(x, splat<V>(scale));
  }
}

// scale * x + sum, likewise.
template <class Scale, class V>
ACCY_FN V add_scaled(Scale scale, V x, V sum) {
  if constexpr (kIsComplex<Scale>) {
    return op::add(sum, scaled(scale, x));
  } else if constexpr (kIsComplex<Lane<V>>) {
    return {add_scaled(scale, x.re, sum.re), add_scaled(scale, x.im, sum.im)};
  } else {
    return multiply_add(splat<V>(scale), x, sum);
  }
}

// epilogue(alpha * sum + beta * c). At the place of `sum`, `place.read<Tensor, T>(pointer)` gives c
// or an extra as lanes of T, and `place.position<Tensor, T>()` that tensor's offset.
template <class V, class Place>
ACCY_FN Like<Finished, V> result_of(const Args& args, V sum, const Place& place) {
  using Result = Like<Acc, V>;
  Result x = to_accumulator(sum);
  if constexpr (kScales) x = scaled(args.alpha, x);
  if constexpr (kReadsC) {
    // An empty sum is -0, to keep the sign of beta * c, but integers and cells cannot say so.
    if constexpr (kIsComplex<Acc> || (kIsFloating<Acc> && !kIsFloating<Total>)) {
      if (args.k == 0) x = -splat<Result>(0);
    }
    x = add_scaled(args.beta, place.template read<kTensorC, Acc>(args.c), x);
  }
  return apply_epilogue(x, args, place);
}
