// What a search compares: each element's code in Sort's order, once it is cast to Key.
#pragma once

#include "families/common/kernels/element.hpp"
#include "families/common/kernels/key_order.hpp"

using given::Key;  // holds both inputs, but for some integers of x

// Signed, since more vector units can compare those.
using Code = If<sizeof(Key) == 8, i64, i32>;

// From lanes of Raw<Key>.
template <class V>
ACCY_FN Like<Code, V> code_of_raw(V key) {
  const auto code = ascending_code<Key>(bit_cast<Like<Unsigned<sizeof(Key)>, V>>(key));
  return convert<Code>(code) ^ kLowest<Code>;
}

template <class T>
ACCY_FN Code code_of(T element) {
  return code_of_raw(bit_cast<Raw<Key>>(cast<Key>(element)));
}

// What a search found, unless the query is an integer that lies beyond Key's range.
template <class T, class K = Key>
ACCY_FN Index place_of(T query, Index found, Index length) {
  if constexpr (kSame<T, Math<T>> && !kIsFloating<K>) {
    const K key = K(query);
    if (T(key) != query || (key > 0) != (query > 0)) return query > 0 ? length : 0;
  }
  return found;
}
