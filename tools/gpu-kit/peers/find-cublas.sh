#!/usr/bin/env bash
# Prints the path of cuBLASLt 13: in the toolkit, on the loader's path, or in NVIDIA's Python wheel.
set -euo pipefail
name=libcublasLt.so.13

folders() {
  local root nvcc
  nvcc=$(command -v nvcc) && nvcc=$(dirname "$(dirname "$(readlink -f "$nvcc")")")
  for root in "${CUDA_HOME:-}" "$nvcc" /usr/local/cuda; do
    [[ -z $root ]] || printf '%s\n' "$root/lib64" "$root/lib"
  done
  tr : '\n' <<<"${LD_LIBRARY_PATH:-}"
  { PATH=$PATH:/sbin ldconfig -p || true; } | sed -n "s|.*=> \(.*\)/$name\$|\1|p"
  python3 -c 'import sys; print(*(f"{site}/nvidia/cu13/lib" for site in sys.path), sep="\n")' || true
}

mapfile -t tried < <(folders 2>/dev/null | awk 'NF && !seen[$0]++')
for folder in "${tried[@]}"; do
  if [[ -f $folder/$name ]]; then
    echo "$folder/$name"
    exit
  fi
done
echo "$name is missing. Tried: ${tried[*]}" >&2
exit 1
