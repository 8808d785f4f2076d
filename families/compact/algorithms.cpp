#include "families/compact/algorithms.hpp"

#include <cstdlib>

#include "families/common/cpu_effort.hpp"
#include "families/common/types.hpp"
#include "families/gather/problem.hpp"

namespace accy::compacting {
namespace {

constexpr std::string_view kNeedsElements = "needs rows of one element";

// The mask is data, so every prediction takes half the rows to be kept.
struct Shape {
  explicit Shape(const Request& request)
      : device(request.device),
        x(request.operands[0]),
        mask(request.operands[1]),
        out(request.operands[2]),
        count_type(request.operands[3].dtype),
        in_type(x.dtype),
        out_type(out.dtype) {
    const Dims strides[] = {without_axis(x.strides, 0), without_axis(out.strides, 0)};
    row = fold(without_axis(x.shape, 0), strides);
    simplify_cast(in_type, out_type);
  }

  DeviceInfo device;
  Operand x;
  Operand mask;
  Operand out;
  DType count_type;
  DType in_type;
  DType out_type;
  Walk row;  // in x and out

  Index rows() const { return x.shape[0]; }
  Index columns() const { return row.sizes[row.rank() - 1]; }
  Index step(int tensor) const { return row.strides[tensor][row.rank() - 1]; }
  bool has_contiguous_rows() const { return row.count() > 1 && step(0) == 1 && step(1) == 1; }
  // An integer is zero if its bits are, whatever its sign.
  DType mask_type() const { return is_floating(mask.dtype) ? mask.dtype : bits_type(mask.dtype); }

  double traffic() const {
    return static_cast<double>(x.size()) * 0.75 *
               static_cast<double>(bytes_of(in_type) + bytes_of(out_type)) +
           static_cast<double>(rows() * bytes_of(mask.dtype));
  }

  ProblemKey key() const {
    const std::string_view layout = row.count() == 1        ? "elements"
                                    : has_contiguous_rows() ? "rows"
                                                            : "strided";
    return {.operation = formatted("out={} mask={} layout={}", out_type, mask_type(), layout),
            .dtype = in_type,
            .extents = {rows(), row.count()},
            .weights = {1, 1}};
  }

  KernelBuilder kernel(std::string_view file) const {
    KernelBuilder builder(device, file);
    builder.type("Flag", mask_type())
        .pointer("mask", "const Flag", BufferRef::of_operand(1))
        .pointer("count", "void", BufferRef::of_operand(3))
        .index("count_bytes", bytes_of(count_type))
        .index("rows", rows())
        .index("x_row", x.strides[0]);
    return builder;
  }
};

struct CpuChunks {
  // As in kernels/cpu_chunks.cpp.
  enum class Method { elements, rows, general };

  Method method = Method::general;

  std::string name() const {
    return method == Method::elements ? "elements" : method == Method::rows ? "rows" : "general";
  }

  std::string unfit(const Shape& shape) const {
    if (method == Method::elements && shape.row.count() != 1) return std::string(kNeedsElements);
    return method == Method::rows && !shape.has_contiguous_rows() ? "needs contiguous rows" : "";
  }

  CpuEffort effort(const Shape& shape) const {
    const Index lanes = shape.device.cpu.vector_bytes / bytes_of(shape.out_type);
    const double moves = 0.5 * static_cast<double>(shape.row.count());
    const double per_row = method == Method::elements ? 1.5
                           : method == Method::rows   ? 6 + moves / static_cast<double>(lanes)
                                                      : 7 + 1.5 * moves;
    return {.cycles = per_row * static_cast<double>(shape.rows()),
            .bytes = shape.traffic(),
            .pieces = std::max<Index>(shape.rows(), 1),
            .least_shared_ns = kLeastSharedPassNs};
  }
  // Where memory sets the time, the candidate that computes less is still a little ahead.
  double predict(const Shape& shape) const {
    return effort(shape).ns(shape.device) * (method == Method::general ? 1.05 : 1);
  }

  Program lower(const Shape& shape) const {
    const Index tasks = effort(shape).tasks(shape.device);
    Program program;
    program.steps = {
        shape.kernel("gather/kernels/cpu/compact.cpp")
            .type("In", shape.in_type)
            .type("Out", shape.out_type)
            .constant("kMethod", static_cast<Index>(method))
            .flag("kStream", false)
            .pointer("x", "const In", BufferRef::of_operand(0))
            .pointer("out", "Out", BufferRef::of_operand(2))
            .pointer("starts", "Index", program.scratch((tasks + 1) * Index{sizeof(Index)}))
            .index("tasks", tasks)
            .index("chunk", ceil_div(shape.rows(), tasks))
            .index("out_row", shape.out.strides[0])
            .index("columns", shape.columns())
            .index("x_column", shape.step(0))
            .index("out_column", shape.step(1))
            .padded_walk("runs", shape.row.without(shape.row.rank() - 1))
            .launch()};
    return program;
  }
};

// One pass finds each kept row's place. It moves rows of one element itself. For others it lists
// their numbers, and Gather's kernel moves them.
struct CudaLookback {
  Index items = 8;  // rows of a thread
  bool lists = false;

  std::string name() const {
    return lists ? "listed" : formatted("lookback_{}x{}", CudaEffort::kThreads, items);
  }

  std::string unfit(const Shape& shape) const {
    return std::string(!lists && shape.row.count() != 1 ? kNeedsElements : "");
  }

  CudaEffort effort(const Shape& shape) const {
    const auto listed = static_cast<double>(shape.rows() * (8 + bytes_of(shape.mask.dtype)));
    return {.blocks = std::max<Index>(ceil_div(shape.rows(), CudaEffort::kThreads * items), 1),
            .bytes = lists ? listed : shape.traffic(),
            .instructions = 80 + 20 * static_cast<double>(items),
            .round_trips = 4};  // with the ticket and the look-back
  }

  static gathering::Shape gather(const Shape& shape, BufferRef list) {
    const Operand operands[] = {
        shape.x, {Layout::row_major(DType::i64, {shape.rows()})}, shape.out};
    gathering::Shape rows(shape.device, operands, 0);
    rows.starts[gathering::Shape::kIndices] = list;
    return rows;
  }
  static gathering::CudaPacks mover(const gathering::Shape& rows) {
    return {.vector = rows.moves_packs(), .skips_bad = true};
  }
  bool gathers(const Shape& shape) const { return lists && shape.x.size() != 0; }

  double predict(const Shape& shape) const {
    const double pass = fill_ns(shape.device) + effort(shape).ns(shape.device);
    if (!gathers(shape)) return pass;
    const gathering::Shape rows = gather(shape, {});
    return pass + fill_ns(shape.device) + mover(rows).predict(rows);
  }

  Program lower(const Shape& shape) const {
    constexpr Index kTicketBytes = 128;  // a cache line of its own
    const Index tiles = effort(shape).blocks;
    if (tiles > kMaxBlocks) {
      fail(ErrorCode::unsupported, "{} rows are past the limit of {} on CUDA", shape.rows(),
           kMaxBlocks * CudaEffort::kThreads * items);
    }
    const bool wide = shape.rows() >> 32 != 0;
    const Index state_bytes = kTicketBytes + tiles * (wide ? 16 : 8);
    const Index list_bytes = shape.rows() * bytes_of(DType::i64);
    Program program;
    const BufferRef state = program.scratch(state_bytes);
    const BufferRef target = lists ? program.scratch(list_bytes) : BufferRef::of_operand(2);
    program.steps.emplace_back(Fill{.buffer = state, .bytes = state_bytes});
    // The places that no row takes hold a bad index, which the gather skips.
    if (lists)
      program.steps.emplace_back(Fill{.buffer = target, .bytes = list_bytes, .byte = 0x7f});
    program.steps.emplace_back(shape.kernel("gather/kernels/cuda/compact.cu")
                                   .type("In", lists ? DType::i64 : shape.in_type)
                                   .type("Out", lists ? DType::i64 : shape.out_type)
                                   .type("Acc", wide ? DType::u64 : DType::u32)
                                   .constant("kThreads", CudaEffort::kThreads)
                                   .constant("kItems", items)
                                   .flag("kLists", lists)
                                   .pointer("x", "const In", BufferRef::of_operand(0))
                                   .pointer("out", "Out", target)
                                   .pointer("tickets", "u32", state)
                                   .pointer("statuses", "u64", state + kTicketBytes)
                                   .index("mask_row", shape.mask.strides[0])
                                   .index("out_row", lists ? 1 : shape.out.strides[0])
                                   .launch(effort(shape).geometry()));
    if (gathers(shape)) {
      const gathering::Shape rows = gather(shape, target);
      program.steps.push_back(mover(rows).lower(rows).steps[0]);
    }
    return program;
  }
};

}  // namespace

Problem make_problem(const Request& request) {
  const Shape shape(request);
  Catalog<Shape> catalog(shape, shape.key());
  if (request.device.is_cuda()) {
    for (const Index items : {4, 16}) catalog.offer(CudaLookback{.items = items});
    catalog.offer(CudaLookback{.lists = true});
  } else {
    using enum CpuChunks::Method;
    for (const auto method : {elements, rows, general}) catalog.offer(CpuChunks{method});
  }
  return catalog.take();
}

}  // namespace accy::compacting
