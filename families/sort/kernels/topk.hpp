// What every top-k kernel starts from. It finds the `args.k` keys of the least codes. Its Row is
// that of an argsort that also returns its keys: `values_out` takes the indices.
#pragma once

#include "families/sort/kernels/order.hpp"

// Codes do not keep the sign of a zero or the bits of a NaN, so the key is read again.
ACCY_FN void write_result(const Args& args, const Row& row, Index rank, Index position,
                          Value index) {
  row.keys_out[rank * args.keys_out_step] = row.keys[position];
  row.values_out[rank * args.values_out_step] = index;
}
