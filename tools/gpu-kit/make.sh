#!/usr/bin/env bash
# Makes a folder that tests and measures accy on a machine with a GPU. See docs/gpu-kit.md.
set -euo pipefail

usage() {
  cat <<'END'
usage: make.sh [--arch sm_90|none] [--built FOLDER] [--output FOLDER]

  --arch    the GPU to compile the peers for; for any other, the kit compiles them when it runs
  --built   take the programs from this build folder, instead of building them in build/
  --output  the kit's folder (build/gpu-kit)
END
}

die() {
  echo "make.sh: $*" >&2
  exit 1
}

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
root=$(dirname "$(dirname "$here")")
architecture=sm_90 build="" output=$root/build/gpu-kit
while (($# > 0)); do
  case $1 in
    --arch) architecture=${2:-} ;;
    --built) build=${2:-} ;;
    --output) output=${2:-} ;;
    -h | --help) usage && exit ;;
    *) die "unknown option $1; see --help" ;;
  esac
  [[ -n ${2:-} ]] || die "$1 needs a value"
  shift 2
done
[[ $architecture =~ ^(sm_[0-9]+|none)$ ]] || die "--arch takes a name such as sm_90, or none"
if [[ -e $output && ! -x $output/bin/gpu-bench ]]; then
  die "$output exists and is not a kit"
fi

if [[ -z $build ]]; then
  build=$root/build
  cmake -S "$root" --preset release ${ACCY_CUDA_ROOT:+"-DACCY_CUDA_ROOT=$ACCY_CUDA_ROOT"} \
    --log-level=WARNING >/dev/null
  cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
    --target accy_cli accy_gpu_bench gpusim
fi

mkdir -p "$(dirname "$output")"
kit=$(mktemp -d "${output%/}.XXXXXX")
trap 'rm -rf "$kit"' EXIT
chmod 755 "$kit"
mkdir "$kit/bin"
install --strip "$build/bin/accy" "$build/bin/gpu-bench" "$kit/bin"
cp -r "$here/run.sh" "$here/peers" "$kit"
cp "$root/docs/gpu-kit.md" "$kit/README.md"
commit=$(git -C "$root" describe --always --dirty 2>/dev/null) || commit=unknown
echo "$("$kit/bin/accy" --version), commit $commit" >"$kit/VERSION"

needed=$(readelf --dynamic "$kit"/bin/* | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' | sort -u)
if extra=$(grep -vE '^(libc|libm|libstdc\+\+|libgcc_s|ld-linux[^.]*)\.so' <<<"$needed"); then
  die "the programs need libraries that the other machine may lack: $extra"
fi

if [[ $architecture != none ]]; then
  PATH=$PATH:${ACCY_CUDA_ROOT:-${CUDA_HOME:-/usr/local/cuda}}/bin
  # CUB is slow to compile, so the plugins are kept under the hash of all that goes into them.
  inputs=$({ cat "$here"/peers/* && nvcc --version; } 2>&1 | sha256sum | cut -c1-16) || true
  plugins=$build/gpu-kit-peers/$architecture-$inputs
  mkdir -p "$plugins" "$kit/peers/$architecture"
  for peer in cub cublas; do
    if [[ -f $plugins/$peer.so ]] || "$here/peers/build.sh" "$peer" "$architecture" "$plugins/$peer.so"; then
      cp "$plugins/$peer.so" "$kit/peers/$architecture"
    else
      echo "make.sh: the peer $peer cannot be compiled here, so the kit will try when it runs" >&2
    fi
  done
fi

kibibytes=$(du -sk --apparent-size "$kit" | cut -f1)
((kibibytes < 40 * 1024)) || die "the kit has $kibibytes KiB, over its limit of 40 MiB"
rm -rf "$output"
mv "$kit" "$output"
echo "$output: $kibibytes KiB. Copy it to the machine with the GPU, and start run.sh there."
