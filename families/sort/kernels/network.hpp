// Sorting networks on a few items in registers. Counts are powers of two.
#pragma once

// The comparator, which the including file defines: `low` gets the lesser item, `high` the greater.
template <class Item>
ACCY_FN void order_pair(Item& low, Item& high);

// Batcher's odd-even merge of the two sorted halves of items[0], items[Step], ... below Count.
template <int Count, int Step = 1, class Item>
ACCY_FN void merge_halves(Item* items) {
  if constexpr (2 * Step == Count) {
    order_pair(items[0], items[Step]);
  } else {
    merge_halves<Count, 2 * Step>(items);
    merge_halves<Count, 2 * Step>(items + Step);
#pragma unroll
    for (int i = Step; i + Step < Count; i += 2 * Step) order_pair(items[i], items[i + Step]);
  }
}

template <int Count, class Item>
ACCY_FN void sort_items(Item* items) {
  if constexpr (Count > 1) {
    sort_items<Count / 2>(items);
    sort_items<Count / 2>(items + Count / 2);
    merge_halves<Count>(items);
  }
}

// Sorts items that rise and then fall, or are a rotation of such.
template <int Count, class Item>
ACCY_FN void sort_bitonic(Item* items) {
  if constexpr (Count > 1) {
#pragma unroll
    for (int i = 0; i < Count / 2; ++i) order_pair(items[i], items[i + Count / 2]);
    sort_bitonic<Count / 2>(items);
    sort_bitonic<Count / 2>(items + Count / 2);
  }
}
