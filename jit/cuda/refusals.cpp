#include "jit/cuda/refusals.hpp"

#include <sys/mman.h>

#include <atomic>
#include <cstring>
#include <mutex>
#include <new>

#include "jit/cuda/cuda.hpp"
#include "support/text.hpp"

namespace accy::jit_cuda {
namespace {

// As in families/common/kernels/cuda_host.cuh.
struct RefusalLog {
  static constexpr int kCount = 64;

  struct Record {
    std::atomic<std::uint64_t> complete;
    const std::string_view* op;
    std::int64_t values[4];
    char pattern[208];
  };

  // A stream's number in the high half, and a thread's in the low. 0 is no owner.
  std::atomic<std::uint64_t> owners[kCount];
  Record records[kCount];
};

constexpr std::uint32_t kAnybody = 0xffffffff;

struct MappedLog {
  RefusalLog* on_host;
  CUdeviceptr on_device;
};

// All back ends share them, since one may launch and another wait.
struct Logs {
  std::mutex mutex;  // for adding a log, and for taking a record
  PerContext<MappedLog> of_contexts;
};

Logs& logs() {
  static Logs& all = *new Logs;
  return all;
}

constinit std::atomic<std::uint32_t> numbered_threads = 0;
// 0 until the thread launches a kernel that may refuse.
constinit thread_local std::uint32_t thread_number = 0;

// Unlike its handle, a stream's id is never used again.
std::uint32_t stream_number(const StreamScope& scope) {
  if (scope.capturing()) return kAnybody;
  unsigned long long id = 0;
  check(scope.api().stream_id(scope.stream(), &id), "identify the stream");
  return static_cast<std::uint32_t>(id);
}

// The pages are accy's own, since the driver's would go with a context that the application resets.
// A forked child does not share them, or the parent's next write could move them.
MappedLog map_log(const Driver& api) {
  constexpr std::string_view kAction = "map the memory in which kernels report bad data";
  const RelaxedCapture relaxed(api);
  void* const pages =
      mmap(nullptr, sizeof(RefusalLog), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  madvise(pages, sizeof(RefusalLog), MADV_DONTFORK);
  MappedLog log{new (pages) RefusalLog{}, 0};
  const CUresult result =
      api.register_host(pages, sizeof(RefusalLog), CU_MEMHOSTREGISTER_DEVICEMAP);
  if (result != CUDA_SUCCESS) munmap(pages, sizeof(RefusalLog));
  check(result, kAction);
  check(api.host_on_device(&log.on_device, pages, 0), kAction);
  return log;
}

const MappedLog& log_of(const StreamScope& scope) {
  PerContext<MappedLog>& known = logs().of_contexts;
  if (const MappedLog* log = known.find(scope.context_id())) return *log;
  const std::lock_guard lock(logs().mutex);
  const MappedLog* log = known.find(scope.context_id());
  return log != nullptr ? *log : known.add(scope.context_id(), map_log(scope.api()));
}

// Frees and throws the first complete record whose owner is wanted.
template <class Predicate>
void report(RefusalLog& log, Predicate wanted) {
  for (int i = 0; i < RefusalLog::kCount; ++i) {
    const std::uint64_t owner = log.owners[i];
    if (owner == 0 || !wanted(owner)) continue;
    const std::lock_guard lock(logs().mutex);
    RefusalLog::Record& record = log.records[i];
    if (record.complete == 0 || log.owners[i] != owner) continue;
    const auto& [a, b, c, d] = record.values;
    const std::string_view op = *record.op;
    const std::string cause =
        vformatted({record.pattern, strnlen(record.pattern, sizeof record.pattern)},
                   fmt::make_format_args(a, b, c, d));
    record.complete = 0;
    log.owners[i] = 0;
    refuse_data("an earlier {} failed on the GPU: {}", op, cause);
  }
}

}  // namespace

void describe_host(const StreamScope& scope, const std::string_view& op, std::uint64_t* words) {
  if (thread_number == 0) thread_number = 1 + numbered_threads++ % (kAnybody - 1);
  words[0] = log_of(scope).on_device;
  words[1] = std::uint64_t{stream_number(scope)} << 32 | thread_number;
  words[2] = reinterpret_cast<std::uintptr_t>(&op);
}

void report_refusal_to_stream(const StreamScope& scope) {
  const MappedLog* log = logs().of_contexts.find(scope.context_id());
  if (log == nullptr) return;
  report(*log->on_host, [&](std::uint64_t owner) {
    return owner >> 32 == kAnybody || owner >> 32 == stream_number(scope);
  });
}

void report_refusal_to_thread() {
  const std::uint32_t mine = thread_number;
  if (mine == 0 || !can_release()) return;
  logs().of_contexts.for_each([&](const MappedLog& log) {
    report(*log.on_host, [&](std::uint64_t owner) {
      const auto thread = static_cast<std::uint32_t>(owner);
      return thread == kAnybody || thread == mine;
    });
  });
}

}  // namespace accy::jit_cuda
