// What Attention's kernels and host code must agree on.
#pragma once

namespace accy::attention {

// The tensors of both walks. The score's positions follow its extras.
enum WalkTensor { kQ, kK, kV, kOut, kLengths, kFirstExtra };

// The axes within one head of k. A member is one of the heads of q that share it.
enum PlaneAxis { kQuery, kMember, kKey, kFeature };

// The most keys whose terms are added up in the accumulator. Longer sums are cut, and joined.
constexpr int kSpanKeys = 4096;

}  // namespace accy::attention
