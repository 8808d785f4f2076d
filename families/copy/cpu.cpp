// The CPU's candidates for Copy and Map.
#include "families/common/cpu_effort.hpp"
#include "families/common/short_rows.hpp"
#include "families/copy/problem.hpp"

namespace accy::copying {
namespace {

// An ordinary store reads its line first.
double fetched_for_writing(const Shape& shape) {
  return shape.in_place ? 0 : shape.elements() * double(bytes_of(shape.types.back()));
}

Index lanes_of(const Shape& shape) {
  return shape.device.cpu.vector_bytes / std::max(shape.widest(), bytes_of(shape.accumulator()));
}

// To load, compute and store one vector, or one element, at that cost for each tensor.
double step_cycles(const Shape& shape, const Rate& access) {
  return access(shape.device) * double(shape.types.size()) +
         rates::map_operator_cycles(shape.device) * shape.cost();
}

// To compute and store a row of that many elements in vectors, with `strided` inputs among them.
double row_cycles(const Shape& shape, Index columns, Index strided, bool stream) {
  const Index lanes = lanes_of(shape);
  const Index steps = columns < 4 ? columns : ceil_div(columns, columns < lanes ? 4 : lanes);
  const double vectors = step_cycles(shape, rates::copy_vector_cycles) * double(steps);
  const double gathering =
      rates::copy_strided_lane_cycles(shape.device) * double(strided * columns);
  const double ends =
      (stream ? rates::copy_streamed_row_cycles : rates::copy_vector_row_cycles)(shape.device);
  return vectors + gathering + ends;
}

// With the constants of kernels/cpu/mapper.hpp.
KernelBuilder row_kernel(const Shape& shape, std::string_view file, bool stream,
                         const std::function<Reading(int)>& read) {
  KernelBuilder builder = shape.kernel(file, read);
  builder.flag("kStream", stream).constant("kUnroll", shape.cost() < 10 ? 2 : 1);
  return builder;
}

// Goes along the rows of out, in vectors or element by element.
struct CpuRows {
  bool vector = false;
  bool stream = false;

  std::string name() const { return !vector ? "general" : stream ? "vector_stream" : "vector"; }

  std::string unfit(const Shape& shape) const {
    if (!vector) return "";
    if (shape.step(shape.out()) != 1) return "needs rows that are contiguous in out";
    const bool only_gathers = !shape.formula && shape.reading(0) == Reading::strided;
    return only_gathers ? "needs rows that are contiguous or broadcast in x" : "";
  }

  CpuEffort effort(const Shape& shape) const {
    const auto columns = double(shape.columns());
    const double scalar = rates::copy_scalar_row_cycles(shape.device) +
                          step_cycles(shape, rates::copy_scalar_cycles) * columns;
    const double row =
        vector ? row_cycles(shape, shape.columns(), shape.inputs_read(Reading::strided), stream)
               : scalar;
    return {.cycles = row * shape.elements() / columns,
            .bytes = shape.traffic(kCacheLineBytes) + (stream ? 0 : fetched_for_writing(shape)),
            .cacheable = !stream,
            .least_shared_ns = kLeastSharedPassNs};
  }
  double predict(const Shape& shape) const {
    const double handicap = !vector  ? rates::copy_scalar_factor(shape.device)
                            : stream ? rates::copy_stream_factor(shape.device)
                                     : 1;
    return effort(shape).ns(shape.device) * handicap;
  }

  Program lower(const Shape& shape) const {
    return {{row_kernel(shape, "copy/kernels/cpu/rows.cpp", stream,
                        [&](int input) { return vector ? shape.reading(input) : Reading::strided; })
                 .flag("kVector", vector)
                 .row_tasks(shape.walk, effort(shape).tasks(shape.device))
                 .launch()}};
  }
};

// Puts the lanes along the long axis of a narrow matrix, and takes its short rows whole.
struct CpuNarrow {
  // A call as such matrices. Either out's rows are the short ones, or an input's are.
  struct Matrices {
    explicit Matrices(const Shape& call) : shape(call) {
      const int axis =
          call.columns() <= kLongestWholeRow ? call.column_axis() : call.transposed_axis();
      along = call.walk.without(axis);
      across = call.walk.plane(axis).pick(std::array{0});
    }

    Index length() const { return across.sizes[0]; }
    Index rows() const { return along.sizes[along.rank() - 1]; }
    Index row_step(int tensor) const { return along.strides[tensor][along.rank() - 1]; }

    // Its row step if the tensor passes through shuffles, and else 0.
    Index pitch(int tensor) const {
      const bool contiguous = length() == 1 || across.strides[tensor][0] == 1;
      const Index most = tensor == shape.out() ? length() : kLongestWholeRow;
      const Index step = row_step(tensor);
      const bool near = step > 1 && step >= length() && step <= most;
      return contiguous && near && !shape.is_position(tensor) ? step : 0;
    }
    std::vector<Index> pitches() const {
      std::vector<Index> all;
      for (int tensor = 0; tensor <= shape.out(); ++tensor) all.push_back(pitch(tensor));
      return all;
    }
    // Of an input's columns.
    Reading reading(int input) const {
      if (row_step(input) == 0) return Reading::broadcast;
      return row_step(input) == 1 ? Reading::forward : Reading::strided;
    }

    const Shape& shape;
    Walk along;   // all but the short axis
    Walk across;  // that axis, of size 1 if there is none
  };

  std::string name() const { return "narrow"; }

  std::string unfit(const Shape& shape) const {
    if (is_complex(shape.accumulator()) || std::ranges::any_of(shape.types, is_complex)) {
      return "needs real elements";
    }
    const Matrices matrices(shape);
    if (matrices.length() > kLongestWholeRow || std::ranges::max(matrices.pitches()) == 0) {
      return formatted("needs rows that start up to {} elements apart", kLongestWholeRow);
    }
    const bool writable = matrices.pitch(shape.out()) > 0 || matrices.row_step(shape.out()) == 1;
    return writable ? "" : "needs an out without gaps";
  }

  CpuEffort effort(const Shape& shape) const {
    const DeviceInfo& device = shape.device;
    const Matrices matrices(shape);
    const auto length = double(matrices.length());
    const Index lanes = lanes_of(shape);
    double group = length * step_cycles(shape, rates::copy_vector_cycles);
    for (int tensor = 0; tensor <= shape.out(); ++tensor) {
      if (matrices.pitch(tensor) > 0) {
        group += rates::transpose_vector_cycles(device) / 2 * double(matrices.pitch(tensor));
      } else if (matrices.reading(tensor) == Reading::strided) {
        group += rates::copy_strided_lane_cycles(device) * length * double(lanes);
      }
    }
    const double single = rates::copy_scalar_row_cycles(device) +
                          length * step_cycles(shape, rates::copy_scalar_cycles);
    const Index groups = matrices.rows() / lanes;
    const double matrix = rates::transpose_tile_cycles(device) + double(groups) * group +
                          double(matrices.rows() % lanes) * single;
    return {.cycles = matrix * shape.elements() / (length * double(matrices.rows())),
            .bytes = shape.traffic(kCacheLineBytes, shape.transposed_axis()) +
                     fetched_for_writing(shape),
            .least_shared_ns = kLeastSharedPassNs};
  }
  double predict(const Shape& shape) const { return effort(shape).ns(shape.device); }

  Program lower(const Shape& shape) const {
    const Matrices matrices(shape);
    std::string pitches;
    for (const Index pitch : matrices.pitches()) pitches += formatted("{}, ", pitch);
    return {{row_kernel(shape, "copy/kernels/cpu/narrow.cpp", false,
                        [&](int input) { return matrices.reading(input); })
                 .constant("kLength", matrices.length())
                 .code(formatted("constexpr int kPitches[] = {{{}}};", pitches))
                 .flag("kHasGaps", std::ranges::max(matrices.pitches()) > matrices.length())
                 .walk("across", matrices.across)
                 .row_tasks(matrices.along, effort(shape).tasks(shape.device))
                 .launch()}};
  }
};

// Goes tile by tile, where an input and out are contiguous along different axes.
struct CpuTranspose {
  enum class Method {
    direct,    // from x through the registers to out
    buffered,  // the same, from a copy of x's tile on the stack
    staged,    // through the registers into tiles on the stack, whose rows are then mapped
    streamed,  // the same, with stores that bypass the caches
  };
  static constexpr Index kMostStackBytes = 64 << 10;

  Method method = Method::staged;
  Index nominal_side = 64;

  bool stream() const { return method == Method::streamed; }
  // Whether it goes from the registers straight to out.
  bool unstaged() const { return method == Method::direct || method == Method::buffered; }

  std::string name() const {
    if (unstaged()) return method == Method::direct ? "transpose_direct" : "transpose_buffered";
    return stream() ? "transpose_stream" : formatted("transpose_{}", nominal_side);
  }

  // Whether it fetches each tile during the one before. That only costs time while the nearer
  // caches serve.
  bool fetches(const Shape& shape) const {
    return method == Method::direct && shape.traffic(kCacheLineBytes, shape.transposed_axis()) >
                                           double(8 * shape.device.cpu.l2_bytes);
  }

  struct Tile {
    Index rows, columns;
  };
  Tile tile_for(const Shape& shape) const {
    const Index line = kCacheLineBytes / shape.widest();
    if (stream()) return streamed_tile(shape);
    // Few lines are open at once. But short rows of out go whole, to write it in one pass.
    if (fetches(shape)) return {2 * line, shape.columns() <= 16 * line ? 16 * line : 2 * line};
    // A wide tile is started less often, but keeps a line open for each column. An even stride in
    // lines leaves those half of the cache's sets or fewer, where they do not fit.
    const bool wide = method == Method::direct && shape.step(0) % (2 * line) != 0;
    return {nominal_side, wide ? 4 * nominal_side : nominal_side};
  }
  // Main memory wants long runs. Those of x go on in the next tile, so out's get the longer side.
  // To copy small elements, the stack has room for that only if x's side is one cache line. With 2
  // bytes that pays only where x's runs all start alike within their lines.
  static Tile streamed_tile(const Shape& shape) {
    const Index line = kCacheLineBytes / shape.widest();
    const bool alone = shape.inputs_read(Reading::transposed, shape.transposed_axis()) == 1;
    const bool pays = shape.widest() == 1 || (shape.widest() == 2 && shape.step(0) % line == 0);
    if (pays && !shape.formula && bytes_of(shape.types[0]) == shape.widest())
      return {line, 8 * line};
    const Index side = std::min<Index>(4 * line, 128);
    return {side, alone ? std::min<Index>(2 * side, 128) : side};
  }
  Index side(const Shape& shape) const { return tile_for(shape).rows; }
  Index columns(const Shape& shape) const { return tile_for(shape).columns; }

  std::string unfit(const Shape& shape) const {
    const int axis = shape.transposed_axis();
    if (axis < 0) return "needs an input and out contiguous along different axes";
    if (method == Method::buffered && shape.widest() > 8) return "needs elements of up to 8 bytes";
    if (unstaged()) return shape.types[0] == shape.types[1] ? "" : "needs a copy without a cast";
    const Index pitch =
        columns(shape) + (stream() ? kCacheLineBytes / bytes_of(shape.types.back()) : 0);
    const Index bytes =
        side(shape) * pitch * shape.widest() * shape.inputs_read(Reading::transposed, axis);
    return bytes > kMostStackBytes ? "needs too much stack for its tiles" : "";
  }

  double tile_cycles(const Shape& shape, Index rows, Index width) const {
    const int axis = shape.transposed_axis();
    const Index lanes = lanes_of(shape);
    const bool in_blocks = std::min(rows, width) * shape.widest() >= 16;
    const Rate& vector = method == Method::buffered ? rates::transpose_buffered_vector_cycles
                                                    : rates::transpose_vector_cycles;
    const double each =
        in_blocks ? vector(shape.device) / double(width < lanes ? 16 / shape.widest() : lanes)
                  : rates::transpose_element_cycles(shape.device);
    const Index elements = rows * width * shape.inputs_read(Reading::transposed, axis);
    const double transposing = rates::transpose_tile_cycles(shape.device) + each * double(elements);
    if (unstaged()) return transposing;
    return transposing + double(rows) * row_cycles(shape, width,
                                                   shape.inputs_read(Reading::strided, axis),
                                                   false);
  }

  // How much slower memory is than for a plain copy, because short runs defeat the prefetchers.
  double short_run_factor(const Shape& shape) const {
    if (method == Method::direct) return rates::transpose_direct_factor(shape.device);
    const Rate& start = unstaged() ? rates::transpose_buffered_start_elements
                                   : rates::transpose_staged_start_elements;
    return 1 + start(shape.device) / double(columns(shape));
  }

  CpuEffort effort(const Shape& shape) const {
    const int axis = shape.transposed_axis();
    const Index rows = std::min(side(shape), shape.walk.sizes[axis]);
    const Index width = std::min(columns(shape), shape.columns());
    const double row_ends = stream() ? rates::copy_streamed_row_cycles(shape.device) *
                                           shape.elements() / double(shape.columns())
                                     : 0;
    // Strides of many lines crowd a direct tile's lines into a few cache sets.
    const auto crowds = [&](Index stride) { return stride * shape.widest() % 512 == 0; };
    const bool crowded =
        method == Method::direct && (crowds(shape.step(0)) || crowds(shape.walk.strides[1][axis]));
    const double crowding = crowded ? rates::transpose_crowded_factor(shape.device) : 1;
    const double waste = crowded ? crowding : short_run_factor(shape);
    // Short runs suffer most where others' data has pushed theirs out of the last cache, so they
    // count on only a quarter of it.
    const double traffic = shape.traffic(kCacheLineBytes, axis);
    const double tiles = shape.elements() / double(rows * width);
    return {.cycles = crowding * tiles * tile_cycles(shape, rows, width) + row_ends,
            .bytes = waste * (traffic + (stream() ? 0 : fetched_for_writing(shape))),
            .cacheable = !stream() && 4 * traffic <= double(shape.device.last_level_cache_bytes),
            .pieces = shape.tiles(side(shape), columns(shape)).count(),
            .least_shared_ns = kLeastSharedPassNs};
  }
  double predict(const Shape& shape) const { return effort(shape).ns(shape.device); }

  Program lower(const Shape& shape) const {
    const int axis = shape.transposed_axis();
    const Walk tiles = shape.tiles(side(shape), columns(shape));
    return {{row_kernel(shape, "copy/kernels/cpu/transpose.cpp", stream(),
                        [&](int input) { return shape.reading(input, axis); })
                 .flag("kDirect", unstaged())
                 .flag("kBuffered", method == Method::buffered)
                 .flag("kFetch", fetches(shape))
                 .constant("kTileRows", side(shape))
                 .constant("kTileColumns", columns(shape))
                 .index("per_task", ceil_div(tiles.count(), effort(shape).tasks(shape.device)))
                 .walk("plane", shape.walk.plane(axis))
                 .padded_walk("tiles", tiles)
                 .launch()}};
  }
};

}  // namespace

void offer_cpu_algorithms(Catalog<Shape>& catalog) {
  catalog.offer(CpuRows{.vector = true});
  catalog.offer(CpuRows{.vector = true, .stream = true});
  catalog.offer(CpuNarrow{});
  using enum CpuTranspose::Method;
  if (!catalog.shape().formula) {
    for (const auto method : {direct, buffered}) catalog.offer(CpuTranspose{method});
  }
  for (const Index side : {32, 64}) catalog.offer(CpuTranspose{staged, side});
  catalog.offer(CpuTranspose{streamed});
  catalog.offer(CpuRows{});
}

}  // namespace accy::copying
