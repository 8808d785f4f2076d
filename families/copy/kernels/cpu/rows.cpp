// Maps row after row, in the order of the output.
//
// Args: those of for_each_row. Its walks and `data` have an entry for each input, and then for out.
#include "families/copy/kernels/cpu/mapper.hpp"

using given::Inputs;   // a List of Input
using given::kOut;     // out's entry, which is the number of inputs
using given::kStream;  // whether stores bypass the caches
using given::kVector;  // whether out's rows are contiguous, and written in vectors
using given::Out;

template <class... In>
ACCY_FN void map_rows(const Host& host, const Args& shared, List<In...> /*inputs*/) {
  for_each_row<kStream>(host, shared, [](const Args& args, auto start, Index /*row*/, Index count) {
    const auto& strides = args.plane.strides;
    Raw<Out>* const out = static_cast<Raw<Out>*>(args.data[kOut]) + start(kOut);
    [&](const auto&... readers) {
      if constexpr (kVector) {
        Mapper::map_row(out, count, readers...);
      } else {
        Mapper::map_elements(out, strides[kOut][1], count, readers...);
      }
    }(Reader<In>(In::in(args.data) + start(In::kNumber), strides[In::kNumber][1])...);
  });
}

ACCY_KERNEL() { map_rows(host, args, Inputs{}); }
