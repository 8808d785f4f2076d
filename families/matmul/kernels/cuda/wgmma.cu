// Matrix product for sm_90a: persistent and warp-specialised, with TMA and wgmma. One thread fills
// a ring of stages. Each consumer warpgroup owns 64 rows of the block's tile, and multiplies
// straight from shared memory. A block takes every gridDim-th tile, and the producer runs ahead
// into the next one while the consumers finish the last.
//
// Invariant: producer and consumers go through the same stages of the same tiles. A consumer keeps
//   one stage's products in flight while it starts the next's, and releases a stage only after
//   waiting for the products that read it. Nothing but wgmma touches the sums until the last wait.
// Order:     each element is summed in order of steps.
// Args:      the count of `tiles`; the tensor maps a_map, b_map and c_map; and `planes`, a walk
// from
//   a batch to its plane in each map.
// Limits:    sizes below 2^31; a slice of k is a whole number of stages, unless it is the last.
#include "families/matmul/kernels/cuda/stage_ring.cuh"
#include "families/matmul/kernels/cuda/tma.cuh"

using given::kRows, given::kColumns, given::kSteps, given::kStages;
using given::kStoresBoxes;      // whether TMA stores c
using given::kTradesRegisters;  // whether consumers take the producer's registers
using given::wgmma;             // (sums, a, b, adds): one instruction over all kColumns

constexpr int kGroupThreads = 4 * kWarp;
constexpr int kGroupTileRows = 4 * kStripRows;
constexpr int kConsumerWarps = kRows / kStripRows;
constexpr int kSums = kColumns / 2;
// With kTradesRegisters, three warpgroups start with 168 registers a thread, as the host checks
// when it loads the kernel. The producer keeps 40, and each consumer takes 232.
static_assert(!kTradesRegisters || kConsumerWarps == 8);

constexpr u32 kStripsOffset = kStages * kStageBytes;
constexpr u32 kBarriersOffset = kStripsOffset + kConsumerWarps * kStripBytes;
static_assert(kSteps * kStepBytes == kPanelBytes && kStripBytes == 2 * kStripRows * kPanelBytes);

// The tensors of args.planes.
enum Plane { kPlaneA, kPlaneB, kPlaneC };

// What tells wgmma the first step of a factor's stage. Groups of 8 lines are 1024 bytes apart. The
// distance between panels counts only where lines run along the outer axis.
template <class Stage>
ACCY_FN u64 describe(u32 offset) {
  constexpr u64 kSwizzle128 = 1;
  constexpr u64 kLeadingBytes = Stage::kByOuter ? Stage::kLines * kPanelBytes : 16;
  constexpr u64 kStrideBytes = 8 * kPanelBytes;
  return kSwizzle128 << 62 | kStrideBytes / 16 << 32 | kLeadingBytes / 16 << 16 |
         (shared_address(offset) & 0x3ffff) / 16;
}

ACCY_FN void produce(const Args& args, Ring ring) {
  prefetch_map(args.a_map);
  prefetch_map(args.b_map);
  for (u32 tile = blockIdx.x; tile < args.tiles; tile += gridDim.x) {
    const TilePosition at = position_of_tile(args, tile);
    const Product product(args, at.batch);
    const auto planes = args.planes.at(at.batch);
    int depth = product.offsets[kTensorDepth];
#pragma unroll 1
    for (int left = product.k; left > 0; left -= kDepth, depth += kDepth) {
      ring.wait_until_empty();
      asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(ring.full()),
                   "n"(kStageBytes)
                   : "memory");
      load_stage<StageA>(args.a_map, ring.stage(), ring.full(), at.row, depth, planes[kPlaneA]);
      load_stage<StageB>(args.b_map, ring.stage() + kOffsetB, ring.full(), at.column, depth,
                         planes[kPlaneB]);
      ring.advance();
    }
  }
}

// Starts the products of the ring's current stage, given the descriptors of its first. Unless it
// `adds`, they replace the sums.
ACCY_FN void start_stage(Sum* sums, const Ring& ring, u64 a, u64 b, bool adds) {
  // Only the address moves, in the low word.
  const auto moved = [&](u64 descriptor, u32 bytes) {
    return descriptor >> 32 << 32 | u32(descriptor) + ring.slot() * (kStageBytes / 16) + bytes / 16;
  };
  ring.wait_until_full();
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    wgmma(sums, moved(a, StageA::at(0, step * kStepDepth)),
          moved(b, StageB::at(0, step * kStepDepth)), adds || step > 0);
  }
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// To the compiler the sums change here, so it moves no use of them across this point.
template <class S>
ACCY_FN void pin_sums(S* sums) {
#pragma unroll
  for (int i = 0; i < kSums; ++i) {
    if constexpr (kIsFloating<S>) {
      asm volatile("" : "+f"(sums[i])::"memory");
    } else {
      asm volatile("" : "+r"(sums[i])::"memory");
    }
  }
}

template <class A>
ACCY_FN void consume(const A& args, Ring ring, u32 warp, u32 buffer) {
  const u64 a = describe<StageA>(ring.stage() + StageA::at(warp / 4 * kGroupTileRows, 0));
  const u64 b = describe<StageB>(ring.stage() + kOffsetB);
  BoxStore boxes(buffer);
  Sum sums[kSums] = {};
#pragma unroll 1
  for (u32 tile = blockIdx.x; tile < args.tiles; tile += gridDim.x) {
    const TilePosition at = position_of_tile(args, tile);
    pin_sums(sums);
    start_stage(sums, ring, a, b, /*adds=*/false);
#pragma unroll 1
    for (int left = int(Product(args, at.batch).k) - kDepth; left > 0; left -= kDepth) {
      const Ring behind = ring;
      ring.advance();
      start_stage(sums, ring, a, b, /*adds=*/true);
      asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
      behind.release();
    }
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    pin_sums(sums);
    ring.release();
    ring.advance();

    const Index row = at.row + warp * kStripRows;
    if constexpr (kStoresBoxes) {
      boxes.store<kColumns>(args, sums, row, at.column, args.planes.at(at.batch)[kPlaneC]);
    } else {
      finish_warp_sums<kStripRows, kColumns>(args, Product(args, at.batch), row, at.column, sums,
                                             buffer);
    }
  }
  if (kStoresBoxes) BoxStore::finish();
}

ACCY_KERNEL(kConsumerWarps* kWarp + kGroupThreads, 1) {
  const u32 first = -shared_address(0) % kSwizzlePeriod;
  const Ring ring(first, first + kBarriersOffset);
  if (threadIdx.x == 0) {
    ring.initialize(1, kConsumerWarps);
    fence_for_tma();
  }
  __syncthreads();

  // The shuffle tells the assembler that the warp stays together.
  const u32 warp = __shfl_sync(kAllLanes, threadIdx.x / kWarp, 0);
  if (warp >= kConsumerWarps) {
    if (kTradesRegisters) asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (warp == kConsumerWarps && is_elected()) produce(args, ring);
  } else {
    if (kTradesRegisters) asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    consume(args, ring, warp, first + kStripsOffset + warp * kStripBytes);
  }
}
