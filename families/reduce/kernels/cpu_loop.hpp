// One total by a plain loop, strictly in order: for a combine that is not associative, and to check
// a floating product. `x` is the total's first element.
//
// A total has `args.length` elements, in runs of `args.run` that are `args.step` apart. `args.runs`
// walks the starts of the runs.
#pragma once

#include "families/common/kernels/cursor.hpp"
#include "families/common/kernels/element.hpp"

using given::In, given::Acc, given::combine, given::kFloatProduct;

// For a length of at least 1. It ends early if is_final(the total so far, the next element).
template <class IsFinal>
ACCY_FN Acc total_by_loop(const Args& args, const In* x, IsFinal is_final) {
  Acc total = cast<Acc>(*x);
  Index i = 1;
  Cursor run(args.runs, 0);
  for (Index left = args.length - args.run;; left -= args.run, run.next(), i = 0) {
#pragma clang loop vectorize(disable) unroll(disable)
    for (; i < args.run; ++i) {
      const Acc element = cast<Acc>(x[run[0] + i * args.step]);
      if (is_final(total, element)) return total;
      total = combine(total, element);
    }
    if (left == 0) return total;
  }
}

// A group of factors can overflow or vanish where the running product does not, and one of each
// makes NaN. So a product that is not a normal number is formed again by the loop. That can stop
// once it has gone the same way, since the grouped product then has the right sign.
template <class T>
[[gnu::noinline]] static T product_by_loop(const Args& args, const In* x, T grouped) {
  bool agrees = false;
  const T total = total_by_loop(args, x, [&](T sofar, T factor) {
    // Factors over a half never round the least subnormals, which have no digits left, to zero.
    const bool stuck = __builtin_issubnormal(sofar) && factor * factor < T(0.75) &&
                       (sofar * factor == sofar || sofar * factor == -sofar);
    agrees =
        grouped == 0 ? sofar == 0 || stuck : __builtin_isinf(grouped) && __builtin_isinf(sofar);
    return agrees || sofar != sofar;
  });
  return agrees ? grouped : total;
}

// What to write for a total that was formed in groups.
template <class T>
ACCY_FN T checked_total(const Args& args, const In* x, T grouped) {
  if constexpr (kFloatProduct && !kIsComplex<T>) {
    if (!__builtin_isnormal(grouped) && args.length > 0) return product_by_loop(args, x, grouped);
  }
  return grouped;
}
