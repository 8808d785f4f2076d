// Streams and events: a graph of work that runs only when something waits for it.
#include "tests/gpusim/driver/driver.hpp"

#undef cuEventElapsedTime

namespace gpusim {
namespace {

// A real queue is finite too.
constexpr size_t kMaxQueued = 1024;

void run_now(Work& work) {
  for (const auto& earlier : work.after) {
    work.finish_time = std::max(work.finish_time, earlier->finish_time);
  }
  const Action action = std::exchange(work.action, nullptr);
  work.after.clear();
  work.done = true;
  if (!action || work.context->sticky_error != CUDA_SUCCESS) return;
  try {
    work.finish_time += action();
  } catch (const Fault& fault) {
    report(fault.message);
    work.context->sticky_error = fault.code;
  }
}

void complete(const std::shared_ptr<Work>& goal) {
  for (std::vector<std::shared_ptr<Work>> stack{goal}; goal && !stack.empty();) {
    const std::shared_ptr<Work> work = stack.back();
    const size_t depth = stack.size();
    for (const auto& earlier : work->after) {
      if (!earlier->done) stack.push_back(earlier);
    }
    if (stack.size() > depth) continue;
    stack.pop_back();
    if (!work->done) run_now(*work);
  }
}

// The first query finds work unfinished and the second finishes it, so that polling ends.
void query(const std::shared_ptr<Work>& work, CUcontext context) {
  require(!work || work->done || std::exchange(work->queried, true), CUDA_ERROR_NOT_READY);
  complete(work);
  usable(context);
}

bool is_blocking(const CUstream_st& stream) { return (stream.flags & CU_STREAM_NON_BLOCKING) == 0; }

CUstream create_stream(CUctx_st& context, unsigned flags) {
  CUstream stream = driver().streams.create();
  stream->context = &context;
  stream->flags = flags;
  stream->id = driver().next_id++;
  return stream;
}

CUevent_st& uncaptured_event(CUevent handle) {
  CUevent_st& event = driver().events[handle];
  usable(event.context);
  if (event.point.capture) {
    invalidate(*event.point.capture, CUDA_ERROR_CAPTURED_EVENT, "a captured event was waited for");
  }
  return event;
}

}  // namespace

CUstream_st& stream_of(CUstream handle) {
  if (handle == nullptr || handle == CU_STREAM_LEGACY) return current_context().legacy_stream;
  if (handle == CU_STREAM_PER_THREAD) {
    CUstream& own = current_context().per_thread_streams[std::this_thread::get_id()];
    return *(own = own != nullptr ? own : create_stream(current_context(), 0));
  }
  usable(driver().streams[handle].context);
  return *handle;
}

void enqueue(CUstream_st& stream, Action action) {
  if (const auto& capture = stream.point.capture) {
    require(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    capture->actions.push_back(std::move(action));
    stream.point.reached[&stream] = ++capture->lengths[&stream];
    return;
  }
  CUctx_st& context = *stream.context;
  auto work = std::make_shared<Work>();
  work->action = std::move(action);
  work->context = &context;
  const auto follow = [&](const CUstream_st& other) {
    if (other.last) work->after.push_back(other.last);
  };
  follow(stream);
  if (&stream == &context.legacy_stream) {
    forbid_legacy_use(context);
    for (const auto& [other, owner] : driver().streams.live) {
      if (other->context == &context && is_blocking(*other)) follow(*other);
    }
  } else if (is_blocking(stream)) {
    follow(context.legacy_stream);
  }
  if (context.queued.size() == kMaxQueued) {
    const auto middle = context.queued.begin() + kMaxQueued / 2;
    std::for_each(context.queued.begin(), middle, complete);
    context.queued.erase(context.queued.begin(), middle);
  }
  context.queued.push_back(stream.last = work);
}

void synchronize(CUstream_st& stream) {
  forbid_during_capture(stream);
  enqueue(stream, nullptr);
  complete(stream.last);
  trim_pools();
  usable(stream.context);
}

void synchronize(CUctx_st& context) {
  // Newest first: of two streams with no order between them, the later one then runs earlier.
  const auto queued = std::exchange(context.queued, {});
  std::for_each(queued.rbegin(), queued.rend(), complete);
  trim_pools();
  usable(&context);
}

}  // namespace gpusim

using namespace gpusim;

extern "C" {

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return api([&] {
    require(flags <= CU_STREAM_NON_BLOCKING);
    give(stream, create_stream(current_context(), flags));
  });
}

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int) {
  return cuStreamCreate(stream, flags);
}

CUresult cuStreamDestroy_v2(CUstream stream) {
  return api([&] {
    // Its work goes on, and the legacy stream must still find it done.
    if (is_blocking(driver().streams[stream])) complete(stream->last);
    driver().streams.destroy(stream);
  });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return api([&] { give(context, stream_of(stream).context); });
}

#if CUDA_VERSION >= 12050
CUresult cuStreamGetCtx_v2(CUstream stream, CUcontext* context, CUgreenCtx* green) {
  if (green != nullptr) *green = nullptr;
  return cuStreamGetCtx(stream, context);
}
#endif

CUresult cuStreamGetFlags(CUstream stream, unsigned* flags) {
  return api([&] { give(flags, stream_of(stream).flags); });
}

CUresult cuStreamGetId(CUstream stream, unsigned long long* id) {
  return api([&] { give(id, stream_of(stream).id); });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return api([&] {
    forbid_unsafe_call();
    synchronize(stream_of(handle));
  });
}

CUresult cuStreamQuery(CUstream handle) {
  return api([&] {
    CUstream_st& stream = stream_of(handle);
    forbid_during_capture(stream);
    forbid_unsafe_call();
    query(stream.last, stream.context);
  });
}

CUresult cuStreamWaitEvent(CUstream stream_handle, CUevent event_handle, unsigned flags) {
  return api([&] {
    CUstream_st& stream = stream_of(stream_handle);
    const CUevent_st& event = driver().events[event_handle];
    require(flags == 0, CUDA_ERROR_NOT_SUPPORTED);
    if (!event.work && !event.point.capture) return;
    if (stream.point.capture || event.point.capture) return wait_in_capture(stream, event.point);
    enqueue(stream, nullptr);
    stream.last->after.push_back(event.work);
  });
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  return api([&] {
    enqueue(stream_of(stream), [=] {
      function(data);
      return 0.0;
    });
  });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return api([&] {
    CUctx_st& context = current_context();
    give(event, driver().events.create());
    (*event)->context = &context;
    (*event)->flags = flags;
  });
}

CUresult cuEventDestroy_v2(CUevent event) {
  return api([&] { driver().events.destroy(event); });
}

CUresult cuEventRecord(CUevent event_handle, CUstream stream_handle) {
  return api([&] {
    CUstream_st& stream = stream_of(stream_handle);
    CUevent_st& event = driver().events[event_handle];
    require(event.context == stream.context, CUDA_ERROR_INVALID_HANDLE);
    if (!stream.point.capture) enqueue(stream, nullptr);
    event.work = stream.point.capture ? nullptr : stream.last;
    event.point = stream.point;
  });
}

CUresult cuEventQuery(CUevent handle) {
  return api([&] {
    const CUevent_st& event = uncaptured_event(handle);
    forbid_unsafe_call();
    query(event.work, event.context);
  });
}

CUresult cuEventSynchronize(CUevent handle) {
  return api([&] {
    const CUevent_st& event = uncaptured_event(handle);
    forbid_unsafe_call();
    complete(event.work);
    trim_pools();
    usable(event.context);
  });
}

CUresult cuEventElapsedTime_v2(float* milliseconds, CUevent start, CUevent end) {
  return api([&] {
    for (CUevent handle : {start, end}) {
      const CUevent_st& event = uncaptured_event(handle);
      require(event.work && (event.flags & CU_EVENT_DISABLE_TIMING) == 0,
              CUDA_ERROR_INVALID_HANDLE);
      require(event.work->done, CUDA_ERROR_NOT_READY);
    }
    give(milliseconds, (end->work->finish_time - start->work->finish_time) * 1e-6);
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return cuEventElapsedTime_v2(milliseconds, start, end);
}

}  // extern "C"
