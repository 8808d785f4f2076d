#include "tools/bench/peers/xsmm.hpp"

#include "tools/bench/peers/library.hpp"

#ifdef ACCY_BENCH_HAS_XSMM
#include <libxsmm.h>
#endif

namespace accy::bench {

#ifdef ACCY_BENCH_HAS_XSMM
XsmmKernel xsmm_kernel(int m, int n, int k, int stride) {
  note_peer("libxsmm", LIBXSMM_VERSION);
  const float alpha = 1;
  const float beta = 0;
  const int flags = LIBXSMM_GEMM_FLAG_NONE;
  const int prefetch = LIBXSMM_PREFETCH_NONE;
  // Its matrices are column-major, so it is asked for the transpose.
  return libxsmm_smmdispatch(n, m, k, &stride, &k, &stride, &alpha, &beta, &flags, &prefetch);
}
#else
XsmmKernel xsmm_kernel(int /*m*/, int /*n*/, int /*k*/, int /*stride*/) {
  note_peer("libxsmm", "");
  return nullptr;
}
#endif

}  // namespace accy::bench
