#!/usr/bin/env bash
# compile.sh NVCC PROGRAM ARCH GPUSIM_FOLDER OUTPUT [NVCC_ARGUMENT...]
# Builds PROGRAM.cu with readable PTX alone, and with the shim in place of the CUDA Runtime.
set -euo pipefail

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
"$1" -std=c++17 -w -DNDEBUG --expt-relaxed-constexpr -I"$here/../../.." \
  -DGPUSIM_TARGET="${3%a}" -gencode "arch=compute_$3,code=compute_$3" -Xfatbin -compress=false \
  -cudart none --cudadevrt none "$here/$2.cu" "$here/runtime_shim.cpp" -L"$4" -lcuda -o "$5" "${@:6}"
