// Maps planes of rows. Each task takes an equal run of the elements in the output's order, so one
// long row and many short ones divide alike. With kVector, the output's rows are contiguous.
#include "families/common/kernels/cursor.hpp"
#include "families/common/kernels/cpu_row.hpp"

template <class... In>
ACCY_FN void map_run(const Args& shared, Index first, Index left, List<In...> /*inputs*/) {
  const Args args = shared;  // stores cannot alias a local
  const Index rows = args.plane.sizes[0];
  const Index columns = args.plane.sizes[1];
  const auto& strides = args.plane.strides;
  Index column = first % columns;
  Index row = first / columns % rows;
  for (Cursor plane(shared.planes, first / columns / rows); left > 0; plane.next(), row = 0) {
    for (; row < rows && left > 0; ++row, column = 0) {
      const auto start = [&](int t) {
        return plane[t] + row * strides[t][0] + column * strides[t][1];
      };
      Raw<Out>* const out = static_cast<Raw<Out>*>(args.data[kOut]) + start(kOut);
      const Index count = lesser(left, columns - column);
      [&](const auto&... readers) {
        if constexpr (kVector) {
          map_row(out, count, readers...);
        } else {
          map_elements(out, strides[kOut][1], count, readers...);
        }
      }(Reader<In>(In::in(args.data) + start(In::kNumber), strides[In::kNumber][1])...);
      left -= count;
    }
  }
}

ACCY_KERNEL() {
  host.parallel_for(args.tasks, [&](Index task) {
    const Index first = task * args.per_task;
    map_run(args, first, lesser(args.per_task, args.elements - first), Inputs{});
    if constexpr (kStream) finish_streaming();
  });
}
