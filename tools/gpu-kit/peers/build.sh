#!/usr/bin/env bash
# build.sh PEER ARCHITECTURE OUTPUT: compiles a peer's plugin, such as `build.sh cub sm_90 cub.so`.
# It runs where the kit is made, and again beside the GPU if that left none for it and its driver.
set -euo pipefail
peer=$1 architecture=$2 output=$3
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")

flags=()
if [[ $peer == cublas ]]; then
  # A wheel has its headers beside its libraries, and no link named without a version.
  library=$("$here/find-cublas.sh" "$("$here/cuda-major.sh")")
  flags=(-I"$(dirname "$library")/../include" -Xlinker "$library"
    -Xlinker "${library%/*}/libcublas.so.${library##*.}")
fi
nvcc -std=c++17 -O2 -arch="$architecture" -shared -Xcompiler -fPIC,-fvisibility=hidden \
  -Xlinker -s,--exclude-libs=ALL "$here/$peer.cu" "${flags[@]}" -o "$output.partial"
mv "$output.partial" "$output"
