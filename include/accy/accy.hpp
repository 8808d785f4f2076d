// Everything an application needs.
#pragma once

#include "accy/buffer.hpp"
#include "accy/error.hpp"
#include "accy/ops/compact.hpp"
#include "accy/ops/copy.hpp"
#include "accy/ops/einsum.hpp"
#include "accy/ops/gather.hpp"
#include "accy/ops/map.hpp"
#include "accy/ops/matmul.hpp"
#include "accy/ops/reduce.hpp"
#include "accy/ops/scan.hpp"
#include "accy/ops/segment_sum.hpp"
#include "accy/ops/sort.hpp"
#include "accy/ops/syrk.hpp"
#include "accy/ops/topk.hpp"
#include "accy/runtime.hpp"
#include "accy/tensor.hpp"
