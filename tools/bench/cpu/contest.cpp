#include "tools/bench/cpu/contest.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>

#include <cstring>
#ifdef __AVX__
#include <immintrin.h>
#endif

#include "tools/bench/peers/library.hpp"

const std::vector<accy::bench::Group>* accy_bench_groups() { return &accy::bench::groups(); }

namespace accy::bench {
namespace {

// Stores past the caches, which spares reading the destination. `to` is aligned to a cache line.
void streaming_copy(std::uint8_t* to, const std::uint8_t* from, Index bytes) {
  Index done = 0;
#ifdef __AVX__
  for (; done + 32 <= bytes; done += 32) {
    _mm256_stream_si256(reinterpret_cast<__m256i*>(to + done),
                        _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + done)));
  }
  _mm_sfence();
#endif
  std::memcpy(to + done, from + done, bytes - done);
}

}  // namespace

Config untuned(int threads) {
  return {.cache_dir = build_folder() / "bench-cache", .tune = Tune::off, .threads = threads};
}

CpuContest::CpuContest(int thread_count)
    : threads(thread_count),
      runtime(untuned(threads)),
      thread_limit_(std::make_shared<tbb::global_control>(
          tbb::global_control::max_allowed_parallelism, threads)) {}

void CpuContest::add_copies(Index bytes) {
  // An array of one piece stays on one thread.
  constexpr Index kPiece = 256 << 10;
  const Index size = bytes / 2;
  const std::uint8_t* from = filled<std::uint8_t>({size}, [] { return 1; }).data();
  std::uint8_t* to = zeros<std::uint8_t>({size}).data();
  const auto add = [&](const char* name, auto copy) {
    const auto pieces = [=](Index first, Index last) {
      const Index at = first * kPiece;
      copy(to + at, from + at, std::min(last * kPiece, size) - at);
    };
    const Index count = (size + kPiece - 1) / kPiece;
    peers.push_back(
        {name, "", timed([=] { count == 1 ? pieces(0, 1) : in_parts(count, pieces); })});
  };
  add("memcpy", std::memcpy);
  add("streaming copy", streaming_copy);
  work = static_cast<double>(bytes);
  rate = "GB/s";
}

void CpuContest::conclude() {
  if (!is_right) return;
  failed = !is_right();
  check = failed ? "FAILED: the result is wrong" : "agrees with the definition";
}

void in_parts(Index count, const std::function<void(Index, Index)>& body) {
  tbb::parallel_for(
      tbb::blocked_range<Index>(0, count),
      [&](const tbb::blocked_range<Index>& part) { body(part.begin(), part.end()); },
      tbb::static_partitioner());
}

}  // namespace accy::bench
