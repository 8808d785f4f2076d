#!/usr/bin/env bash
# Makes a folder that tests and measures accy on a machine with a GPU. See docs/internals/gpu-kit.md.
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
if [[ -e $output && ! ( -x $output/run.sh && -x $output/bin/accy ) ]]; then
  die "$output exists and is not a kit"
fi

if [[ -z $build ]]; then
  build=$root/build
  cmake -S "$root" --preset release ${ACCY_CUDA_ROOT:+"-DACCY_CUDA_ROOT=$ACCY_CUDA_ROOT"} \
    --log-level=WARNING >/dev/null
  cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
    --target accy accy_cli accy_bench accy_gpu_tests gpusim
fi

mkdir -p "$(dirname "$output")"
kit=$(mktemp -d "$(readlink -f "$output").XXXXXX")
trap 'rm -rf "$kit"' EXIT
chmod 755 "$kit"
mkdir "$kit/bin"
install --strip "$build"/bin/{accy,accy_bench,gpu-tests} "$kit/bin"
cp -r "$here/run.sh" "$here/report.sh" "$here/peers" "$here/python" "$kit"
cp "$root/docs/internals/gpu-kit.md" "$kit/README.md"
commit=$(git -C "$root" describe --always --dirty 2>/dev/null) || commit=unknown
echo "$("$kit/bin/accy" --version), commit $commit" >"$kit/VERSION"

# What python/build.sh makes the package of.
soname=$(readlink "$build/lib/libaccy.so")
install --strip "$build/lib/$soname" "$kit/python"
(cd "$root" && cp -r --parents include tools/python/accy tools/python/native "$kit/python")
if nanobind=$(PATH=$root/build/venv/bin:$PATH python3 -m nanobind --include_dir); then
  mkdir "$kit/python/nanobind"
  cp -r "$nanobind"/../{ext,include,src} "$kit/python/nanobind"
else
  echo "make.sh: without nanobind, the kit will not test PyTorch" >&2
fi

needed=$(readelf --dynamic "$kit"/bin/* "$kit/python/$soname" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' | sort -u)
if extra=$(grep -vE '^(libc|libm|libstdc\+\+|libgcc_s|ld-linux[^.]*)\.so' <<<"$needed"); then
  die "the programs need libraries that the other machine may lack: $extra"
fi

# add_peer PEER FOLDER: CUB is slow to compile, so a plugin is kept under the hash of its inputs.
add_peer() {
  local inputs plugin
  inputs=$({ cat "$here/peers/"{"$1.cu",*.cuh,*.hpp,build.sh} && nvcc --version; } | sha256sum | cut -c1-16)
  plugin=$build/gpu-kit-peers/$1-$architecture-$inputs.so
  mkdir -p "$build/gpu-kit-peers" "$2"
  [[ -f $plugin ]] || "$here/peers/build.sh" "$1" "$architecture" "$plugin" || return
  cp "$plugin" "$2/$1.so"
}

if [[ $architecture != none ]]; then
  PATH=$PATH:${ACCY_CUDA_ROOT:-${CUDA_HOME:-/usr/local/cuda}}/bin
  for peer in cub cublas; do
    if ! cuda=$("$here/peers/cuda-major.sh") || ! add_peer "$peer" "$kit/peers/$architecture-cuda$cuda"; then
      echo "make.sh: the peer $peer cannot be compiled here, so the kit will try when it runs" >&2
    fi
  done
fi

kibibytes=$(du -sk --apparent-size "$kit" | cut -f1)
((kibibytes < 60 * 1024)) || die "the kit has $kibibytes KiB, over its limit of 60 MiB"
rm -rf "$output"
mv "$kit" "$output"
echo "$output: $kibibytes KiB. Copy it to the machine with the GPU, and start run.sh there."
