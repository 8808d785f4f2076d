// One matrix product of a batch, as the kernels of every device see it.
//
// Both factors are indexed (outer, depth): a by row of c, b by column of c, and depth along k.
#pragma once

#include "families/common/kernels/element.hpp"

// What products are summed in. Integer sums wrap, so their low bits are those of any narrower Acc.
using Sum = If<kIsFloating<Acc>, Acc, If<sizeof(Acc) == 8, u64, u32>>;

// The tensors of args.batches. The extras follow c. A split along k makes each slice a batch, and
// its offset in kTensorDepth is the depth at which it starts.
enum Tensor { kTensorA, kTensorB, kTensorDepth, kTensorC };

// The axis of a factor whose stride is 1.
enum Order { kAlongDepth, kAlongOuter, kStrided };

// The values of kPart: the elements of c that are written. Syrk has all but the first.
enum Part { kAll, kLower, kUpper, kSymmetric };

// A kernel that sums only half of a symmetric c sums this one.
constexpr bool kSumsLower = kPart == kLower || kPart == kSymmetric;

ACCY_FN bool is_written(Index row, Index column) {
  return kPart == kLower ? column <= row : kPart != kUpper || column >= row;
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

template <int Contiguous, class T = In>
struct Factor {
  const T* data;
  Index strides[2];

  ACCY_FN Index outer_stride() const { return Contiguous == kAlongOuter ? 1 : strides[0]; }
  ACCY_FN Index depth_stride() const { return Contiguous == kAlongDepth ? 1 : strides[1]; }
  ACCY_FN const T* at(Index outer, Index depth) const {
    return data + outer * outer_stride() + depth * depth_stride();
  }
  ACCY_FN Factor from(Index outer, Index depth) const {
    return {at(outer, depth), {strides[0], strides[1]}};
  }
};

struct Product {
  decltype(Args::batches)::Offsets offsets;
  Factor<kOrderA> a;
  Factor<kOrderB> b;
  Index k;

  ACCY_FN Product(const Args& args, Index batch)
      : offsets(args.batches.at(batch)),
        a{args.a + offsets[kTensorA], {args.a_outer, args.a_depth}},
        b{args.b + offsets[kTensorB], {args.b_outer, args.b_depth}},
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

// epilogue(alpha * sum + beta * c). `place.read<Tensor>(pointer)` gives c or an extra at the
// position of `sum`, as lanes of Acc.
template <class V, class Place>
ACCY_FN Like<Acc, V> result_of(const Args& args, V sum, const Place& place) {
  using Result = Like<Acc, V>;
  Result x = convert<Acc>(sum);
  if constexpr (kScales) x = op::mul(x, splat<Result>(args.alpha));
  if constexpr (kReadsC) {
    x = multiply_add(splat<Result>(args.beta), place.template read<kTensorC>(args.c), x);
  }
  return apply_epilogue(x, args, place);
}
