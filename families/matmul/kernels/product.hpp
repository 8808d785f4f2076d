// One matrix product of a batch, as the kernels of every device see it.
//
// Args has the pointers a, b, c and e0, e1...; alpha and beta; the sizes m, n and k, of which a
// product covers `slice`; the factors' strides; `batches`, a walk over each WalkTensor; and
// `plane`, the strides of c and the extras along rows and columns.
#pragma once

#include "families/common/kernels/quantized.hpp"
#include "families/matmul/kernels/constants.hpp"

using given::Acc;             // of alpha, beta and the epilogue's x
using given::apply_epilogue;  // (x, args, place): lanes of Finished
using given::Finished;        // what the epilogue gives
using given::InA;             // of a's elements
using given::InB;             // of b's elements
using given::kChained;        // whether sums are cut into chains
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

// Whether a chain ends with that round, counted from 0, if each adds `Terms` to a sum.
template <int Terms = 1>
ACCY_FN bool ends_chain(u32 round) {
  static_assert(kChainDepth % Terms == 0);
  return kChained && (round + 1) % (kChainDepth / Terms) == 0;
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

template <Order Contiguous, class T>
struct Factor {
  Pointer<T> data;
  Index strides[2];

  ACCY_FN Index outer_stride() const { return Contiguous == Order::along_outer ? 1 : strides[0]; }
  ACCY_FN Index depth_stride() const { return Contiguous == Order::along_depth ? 1 : strides[1]; }
  ACCY_FN Pointer<T> at(Index outer, Index depth) const {
    return data + outer * outer_stride() + depth * depth_stride();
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
  } else {
    return convert<Acc>(convert<Total>(sum));
  }
}

// epilogue(alpha * sum + beta * c). At the place of `sum`, `place.read<Tensor, T>(pointer)` gives c
// or an extra as lanes of T, and `place.position<Tensor, T>()` that tensor's offset.
template <class V, class Place>
ACCY_FN Like<Finished, V> result_of(const Args& args, V sum, const Place& place) {
  using Result = Like<Acc, V>;
  Result x = to_accumulator(sum);
  if constexpr (kScales) x = op::mul(x, splat<Result>(args.alpha));
  if constexpr (kReadsC) {
    // An empty sum is -0, to keep the sign of beta * c, but integers cannot say so.
    if constexpr (kIsFloating<Acc> && !kIsFloating<Total>) {
      if (args.k == 0) x = splat<Result>(Acc(-0.0));
    }
    x = multiply_add(splat<Result>(args.beta), place.template read<kTensorC, Acc>(args.c), x);
  }
  return apply_epilogue(x, args, place);
}
