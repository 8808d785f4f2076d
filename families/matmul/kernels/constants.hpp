// The enumerations and constants that the host's code and the kernels share.
#pragma once

namespace accy::matmul {

// The axis of a factor whose stride is 1. A factor is indexed (outer, depth): a by row of c, b by
// column of c, and depth along k. The last two are how kernels see a complex factor that does not
// lie along its outers: the two parts of a number are neighbours, and the pairs lie along k or not.
enum class Order { along_depth, along_outer, strided, pairs_along_depth, strided_pairs };

// A complex factor is multiplied as a real one with twice the outers, which are its real and
// imaginary parts in turn. So an element of c has a cell of up to 2 x 2 real sums. They are joined
// when it is finished, which is also where a conjugate changes the signs.
enum class Form { real, complex, conjugate };

// The elements of c that are written. Syrk has all but the first: with `symmetric` a kernel may sum
// one half and write both.
enum class Part { all, lower, upper, symmetric };

// How c or an extra goes from one column to the next. The first two are the stride itself.
enum class ColumnStep { broadcast, unit, any };

// The tensors of the walk over batches. A split along k makes each slice a batch, and its offset in
// kTensorDepth is the depth at which it starts.
enum WalkTensor { kTensorA, kTensorB, kTensorDepth, kTensorC, kFirstExtra };

// A long f32 sum is cut into chains of this many terms, each then added to a compensated total. All
// of a chain's roundings together cost it less than 8e-6.
constexpr int kChainDepth = 128;

// The rows of b that the CPU's `stream` reads side by side.
constexpr int kStreams = 8;

// The CPU goes through quantised weights by runs of this many, which are one or two groups.
constexpr int kRun = 32;

// On CUDA: the neighbours that one access moves, where an operand's alignment allows.
constexpr int kQuad = 4;
// A step is the depth of one tensor-core instruction: this many bytes of any type.
constexpr int kStepBytes = 32;
// The rows of tensor-core sums that a warp finishes at a time.
constexpr int kStripRows = 16;

}  // namespace accy::matmul
