#!/usr/bin/env bash
# find-cublas.sh MAJOR: prints the path of cuBLASLt for that CUDA: in the toolkit, on the loader's
# path, or in NVIDIA's Python wheel. Without one it takes an older one, which a driver can run too.
set -euo pipefail
major=$1

folders() {
  local root nvcc
  nvcc=$(command -v nvcc) && nvcc=$(dirname "$(dirname "$(readlink -f "$nvcc")")")
  for root in "${CUDA_HOME:-}" "$nvcc" /usr/local/cuda; do
    [[ -z $root ]] || printf '%s\n' "$root/lib64" "$root/lib"
  done
  tr : '\n' <<<"${LD_LIBRARY_PATH:-}"
  { PATH=$PATH:/sbin ldconfig -p || true; } | sed -n 's|.*=> \(.*\)/libcublasLt\.so\.[0-9]*$|\1|p'
  python3 -c 'import sys
for site in sys.path: print(f"{site}/nvidia/cu13/lib\n{site}/nvidia/cublas/lib")' || true
}

mapfile -t tried < <(folders 2>/dev/null | awk 'NF && !seen[$0]++')
for ((version = major; version >= 12; --version)); do
  for folder in "${tried[@]}"; do
    if [[ -f $folder/libcublasLt.so.$version ]]; then
      echo "$folder/libcublasLt.so.$version"
      exit
    fi
  done
done
echo "There is no libcublasLt.so.$major, nor an older one. Tried: ${tried[*]}" >&2
exit 1
