// Stream capture, what it forbids, and the replay of graphs.
#include "tests/gpusim/driver/driver.hpp"

#undef cuStreamGetCaptureInfo

namespace gpusim {
namespace {

thread_local CUstreamCaptureMode thread_capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

Capture* blocking_capture(const CUctx_st& context) {
  for (const auto& [stream, owner] : driver().streams.live) {
    const bool blocking = (stream->flags & CU_STREAM_NON_BLOCKING) == 0;
    if (stream->context == &context && blocking && stream->point.capture) {
      return stream->point.capture.get();
    }
  }
  return nullptr;
}

bool is_legacy(const CUstream_st& stream) { return &stream == &stream.context->legacy_stream; }

}  // namespace

void invalidate(Capture& capture, CUresult code, const char* why) {
  capture.invalidated = true;
  throw Fault{code, format("illegal during stream capture: %s", why)};
}

void forbid_during_capture(CUstream_st& stream) {
  if (is_legacy(stream)) forbid_legacy_use(*stream.context);
  if (!stream.point.capture) return;
  invalidate(*stream.point.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
             "a capturing stream, or its context, was waited for or queried");
}

void forbid_legacy_use(CUctx_st& context) {
  if (Capture* capture = blocking_capture(context)) {
    invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream was used");
  }
}

void forbid_unsafe_call() {
  if (thread_capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  for (const auto& [stream, owner] : driver().streams.live) {
    Capture* capture = stream->point.capture.get();
    if (capture == nullptr || capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED) continue;
    if (capture->thread == std::this_thread::get_id() ||
        (capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
         thread_capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL)) {
      invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                 "an allocation, a free or a wait was called outside relaxed mode");
    }
  }
}

void wait_in_capture(CUstream_st& stream, const CapturePoint& point) {
  if (!point.capture) {
    invalidate(*stream.point.capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
               "a capturing stream waited for an event from outside");
  }
  require(point.capture->origin != nullptr);
  if (is_legacy(stream)) {
    invalidate(*point.capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream was used");
  }
  if (stream.point.capture && stream.point.capture != point.capture) {
    invalidate(*stream.point.capture, CUDA_ERROR_STREAM_CAPTURE_MERGE, "two captures were joined");
  }
  stream.point.capture = point.capture;
  for (const auto& [other, count] : point.reached) {
    stream.point.reached[other] = std::max(stream.point.reached[other], count);
  }
}

}  // namespace gpusim

using namespace gpusim;

extern "C" {

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  if (mode == nullptr) return CUDA_ERROR_INVALID_VALUE;
  std::swap(*mode, thread_capture_mode);
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream handle, CUstreamCaptureMode mode) {
  return api([&] {
    CUstream_st& stream = stream_of(handle);
    require(!is_legacy(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    require(!stream.point.capture, CUDA_ERROR_ILLEGAL_STATE);
    stream.point.capture = std::make_shared<Capture>(
        Capture{driver().next_id++, mode, std::this_thread::get_id(), &stream, {}, {}});
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return api([&] {
    const CapturePoint end = stream_of(handle).point;
    give(graph, nullptr);
    require(end.capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
    Capture& capture = *end.capture;
    require(capture.origin == &stream_of(handle), CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    require(capture.mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
                capture.thread == std::this_thread::get_id(),
            CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    capture.origin = nullptr;
    for (const auto& [stream, owner] : driver().streams.live) {
      if (stream->point.capture == end.capture) stream->point = {};
    }
    require(!capture.invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    require(end.reached == capture.lengths, CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    *graph = driver().graphs.create();
    (*graph)->actions = std::move(capture.actions);
    (*graph)->has_memory_nodes = capture.has_memory_nodes;
  });
}

CUresult cuStreamGetCaptureInfo(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id) {
  return api([&] {
    const CUstream_st& stream = stream_of(handle);
    require(!is_legacy(stream) || blocking_capture(*stream.context) == nullptr,
            CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    const auto& capture = stream.point.capture;
    give(status, !capture               ? CU_STREAM_CAPTURE_STATUS_NONE
                 : capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                        : CU_STREAM_CAPTURE_STATUS_ACTIVE);
    if (capture && id != nullptr) *id = capture->id;
  });
}

// A graph under construction cannot be inspected.
CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                   CUgraph* graph, const CUgraphNode** nodes, size_t* count) {
  if (graph != nullptr || nodes != nullptr || count != nullptr) return CUDA_ERROR_NOT_SUPPORTED;
  return cuStreamGetCaptureInfo(stream, status, id);
}

#if CUDA_VERSION >= 12030
CUresult cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                   CUgraph* graph, const CUgraphNode** nodes,
                                   const CUgraphEdgeData**, size_t* count) {
  return cuStreamGetCaptureInfo_v2(stream, status, id, graph, nodes, count);
}
#endif

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return cuStreamGetCaptureInfo(stream, status, nullptr);
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  return api([&] {
    require(nodes == nullptr, CUDA_ERROR_NOT_SUPPORTED);
    give(count, driver().graphs[graph].actions.size());
  });
}

CUresult cuGraphClone(CUgraph* clone, CUgraph handle) {
  return api([&] {
    const CUgraph_st& graph = driver().graphs[handle];
    if (graph.has_memory_nodes) {
      throw Fault{CUDA_ERROR_NOT_SUPPORTED, "a graph that allocates or frees cannot be cloned"};
    }
    give(clone, driver().graphs.create());
    (*clone)->actions = graph.actions;
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* exec, CUgraph handle, unsigned long long) {
  return api([&] {
    CUgraph_st& graph = driver().graphs[handle];
    if (graph.has_memory_nodes && !graph.executable.expired()) {
      throw Fault{CUDA_ERROR_NOT_SUPPORTED,
                  "a graph that allocates or frees has only one instance at a time"};
    }
    auto actions = std::make_shared<const std::vector<Action>>(graph.actions);
    give(exec, driver().graph_execs.create());
    (*exec)->actions = std::move(actions);
    graph.executable = driver().graph_execs.live[*exec];
  });
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream) {
  return api([&] {
    enqueue(stream_of(stream), [actions = driver().graph_execs[exec].actions] {
      double time = 0;
      for (const Action& action : *actions) time += action ? action() : 0;
      return time;
    });
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return api([&] { driver().graphs.destroy(graph); });
}

CUresult cuGraphExecDestroy(CUgraphExec exec) {
  return api([&] { driver().graph_execs.destroy(exec); });
}

}  // extern "C"
