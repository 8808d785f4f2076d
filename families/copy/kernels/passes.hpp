// A Map with reductions, described as types: the kernels' side of families/common/passes.hpp.
#pragma once

#include "families/common/kernels/inputs.hpp"
#include "families/common/kernels/reduction.hpp"

using accy::Reduction;

// The operator for carry.hpp, which serves only the floating sums here.
namespace given {
constexpr bool kFloatSum = true;
template <class V>
ACCY_FN V combine(V earlier, V later) {
  return earlier + later;
}
}  // namespace given

#include "families/common/kernels/carry.hpp"

// The base of a formula, which adds of<V>(its variables' values). Those are Inputs, Totals and
// Kepts, and V has lanes of Value.
template <class T, class... Variable>
struct Formula {
  using Type = T;
  using Value = Math<T>;
  using Variables = List<Variable...>;
};

// The value of a formula for each element, which one pass leaves for later ones.
template <int Number, class F>
struct Kept {
  using Source = F;
  using Value = typename F::Value;
  static constexpr int kNumber = Number;
};

// A reduction of a formula over the row.
template <int Number, Reduction How, class F>
struct Total {
  using Term = F;
  using Value = typename F::Value;
  static constexpr int kNumber = Number;
  static constexpr bool kLeast = How == Reduction::min;
  static constexpr bool kAdds = How == Reduction::sum || How == Reduction::mean;
  static constexpr bool kRounds = kAdds && kIsFloating<Value>;

  // It changes no bit of a total.
  template <class V>
  ACCY_FN static V identity() {
    if constexpr (kAdds) {
      return no_term<V>();
    } else if constexpr (kIsFloating<Value>) {
      return splat<V>(bit_cast<f32>(kLeast ? 0x7f800000U : 0xff800000U));
    } else if constexpr (kLeast) {
      return splat<V>(kSame<typename F::Type, boolean> ? 1 : kHighest<Value>);
    } else {
      return splat<V>(kLowest<Value>);
    }
  }

  template <class V>
  ACCY_FN static V join(V a, V b) {
    if constexpr (kAdds) {
      return op::add(a, b);
    } else {
      return kLeast ? op::min(a, b) : op::max(a, b);
    }
  }

  // What formulas see of the joined terms of a whole row. The sum of none is +0.
  template <class V>
  ACCY_FN static V finish(V joined, Index length) {
    if constexpr (How == Reduction::mean) {
      return joined / splat<V>(length);
    } else if constexpr (kRounds) {
      return joined + splat<V>(length == 0 ? 0.0 : -0.0);
    } else {
      return joined;
    }
  }
};

// One walk along the row, which reads those inputs, and makes those totals and kept values.
template <int Number, class Reads, class Makes, class Keeps>
struct Pass {
  using Inputs = Reads;
  using Totals = Makes;
  using Kepts = Keeps;
  static constexpr int kNumber = Number;
};

// Lanes of a Total on its way. A floating sum is a Carry, to be settled within kChain terms.
template <class T, class V>
struct Running {
  Carry<V> carry{T::template identity<V>(), T::template identity<V>()};

  ACCY_FN void add(V term) { carry.low = T::join(carry.low, term); }
  ACCY_FN void settle() {
    if constexpr (T::kRounds) carry = carry.settled();
  }
  ACCY_FN V value() const {
    if constexpr (T::kRounds) return carry.value();
    return carry.low;
  }
};

// A record has one Of<Key> for each key of a List, which get<Key> finds.
template <class Key, class Item>
struct Field {
  Item item;
};
template <template <class> class Of, class Keys>
struct Record;
template <template <class> class Of, class... Key>
struct Record<Of, List<Key...>> : Field<Key, Of<Key>>... {};

template <class Key, class Item>
ACCY_FN Item& get(Field<Key, Item>& field) {
  return field.item;
}
template <class Key, class Item>
ACCY_FN const Item& get(const Field<Key, Item>& field) {
  return field.item;
}

// Calls visit(Key{}) for each key, in order.
template <class... Key, class Visit>
ACCY_FN void for_each(List<Key...> /*keys*/, [[maybe_unused]] Visit visit) {
#ifdef __CUDA_ARCH__
  (visit(Key{}), ...);
#else
  [[clang::always_inline]] (visit(Key{}), ...);
#endif
}

// The lanes V of a formula, where source.read<V>(variable, place...) gives as many of a variable.
template <class F, class V, class Source, class... Variable, class... Place>
ACCY_FN V evaluate(List<Variable...> /*variables*/, [[maybe_unused]] const Source& source,
                   [[maybe_unused]] Place... place) {
  return F::template of<V>(source.template read<V>(Variable{}, place...)...);
}
