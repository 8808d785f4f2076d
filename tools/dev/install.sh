# shellcheck shell=bash disable=SC2034
# What tools/dev.sh depends on, and how it gets what is missing. Sourced in the repository's root.

libraries=(
  llvm-19-dev libclang-19-dev libpolly-19-dev libzstd-dev zlib1g-dev libtbb-dev
  libspdlog-dev libfmt-dev libxxhash-dev libdlpack-dev libcli11-dev nlohmann-json3-dev
  libgtest-dev libgmock-dev
)
build_packages=(g++ cmake ninja-build ccache lld-19 "${libraries[@]}")
arm_packages=(g++-aarch64-linux-gnu qemu-user)
lint_packages=(clang-19 clang-format-19 clang-tidy-22 shellcheck)
sanitizer_packages=(clang-19 libclang-rt-19-dev)
test_packages=(libclang-cpp14 openmpi-bin pkgconf)
bench_packages=(libopenblas-dev libhwy-dev)
# libxsmm has x86 kernels only.
static_peer_packages=()
[[ $(uname -m) != x86_64 ]] || static_peer_packages=(libxsmm-dev)
newest_peers=(openblas blis mkl onednn "libhwy>=1.4" "numpy>=2" opt_einsum "libblas=*=*openblas")
venv=$PWD/build/venv

die() {
  echo "tools/dev.sh: $*" >&2
  exit 1
}

# need_packages DEBIAN_PACKAGE...
need_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "tools/dev.sh: without apt-get, assuming the equivalents of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "there is no sudo; as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}"
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  # One unreachable source need not stop us: installing says if a package is really out of reach.
  "${apt[@]}" update || true
  "${apt[@]}" install --no-install-recommends "${missing[@]}" >/dev/null
}

# need_python NAME [PIP_ARGUMENT...]: installs tools/dev/requirements/NAME.txt, unless that very
# list is installed already.
need_python() {
  local wanted=tools/dev/requirements/$1.txt installed=$venv/$1.txt
  if ! "$venv/bin/python" -c 'import pip' 2>/dev/null; then
    need_packages python3-venv ca-certificates
    python3 -m venv --clear "$venv"
  fi
  cmp -s "$wanted" "$installed" && return
  echo "Installing $wanted"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check -r "$wanted" "${@:2}"
  cp "$wanted" "$installed"
}

# need_conda PREFIX PACKAGE...: makes PREFIX from conda-forge, unless it has that very list already.
need_conda() {
  local installed=$1/installed.txt
  [[ -f $installed && $(<"$installed") == "${*:2}" ]] && return
  command -v micromamba >/dev/null ||
    die "micromamba (https://mamba.readthedocs.io) is needed to install: ${*:2}"
  echo "Installing ${*:2}"
  rm -rf "$1"
  micromamba create --yes --quiet --prefix "$1" --channel conda-forge "${@:2}"
  echo "${*:2}" >"$installed"
}

# Adds to ACCY_BENCH_PEERS a prefix with the benchmark's peers from conda-forge.
need_newest_peers() {
  need_conda "$PWD/build/peers" "${newest_peers[@]}"
  export ACCY_BENCH_PEERS=$PWD/build/peers${ACCY_BENCH_PEERS:+:$ACCY_BENCH_PEERS}
}

# Puts PyTorch in build/torch, if that is quick. Nothing fails without it: its tests are then
# reported as skipped. conda-forge's build on OpenBLAS is a far smaller download than PyPI's.
try_for_torch() {
  local prefix=$PWD/build/torch packages
  packages=("python=$("$venv/bin/python" -c 'import sys; print(*sys.version_info[:2], sep=".")')"
    pytorch-cpu "libblas=*=*openblas" "numpy>=2" opt_einsum pytest)
  [[ -f $prefix/installed.txt && $(<"$prefix/installed.txt") == "${packages[*]}" ]] && return
  rm -rf "$prefix"
  if ! command -v micromamba >/dev/null; then
    echo "tools/dev.sh: without micromamba, PyTorch is not installed and its tests are skipped" >&2
    return
  fi
  echo "Installing ${packages[*]}"
  if timeout --kill-after 10 150 micromamba create --yes --quiet --prefix "$prefix" \
    --channel conda-forge "${packages[@]}" </dev/null && "$prefix/bin/python3" -c 'import torch'; then
    echo "${packages[*]}" >"$prefix/installed.txt"
  else
    rm -rf "$prefix"
    echo "tools/dev.sh: PyTorch could not be installed in time, so its tests are skipped" >&2
  fi
}

# is_toolkit FOLDER: whether it has NVRTC of CUDA 12 or 13, and the Driver API's header.
is_toolkit() {
  [[ -f $1/include/nvrtc.h && -f $1/include/cuda.h ]] &&
    compgen -G "$1/lib*/libnvrtc.so.1[23]" >/dev/null
}

# Sets cuda_root to a CUDA Toolkit, else to the same folders from NVIDIA's wheels.
need_cuda() {
  local wheels=$PWD/build/cuda
  if [[ -n ${ACCY_CUDA_ROOT:-} ]] && ! is_toolkit "$ACCY_CUDA_ROOT"; then
    die "ACCY_CUDA_ROOT is $ACCY_CUDA_ROOT, which has no NVRTC and headers of CUDA 12 or 13"
  fi
  for cuda_root in "${ACCY_CUDA_ROOT:-}" "${CUDA_HOME:-}" /usr/local/cuda; do
    [[ -n $cuda_root ]] && is_toolkit "$cuda_root" && return
  done
  cuda_root=$wheels/nvidia/cu13
  is_toolkit "$cuda_root" || rm -f "$venv/cuda.txt"
  need_python cuda --upgrade --target "$wheels"
}

# need_arm_sysroot FOLDER: unpacks Debian's arm64 packages there. apt works on lists and a state of
# its own, so this needs no root, and dpkg gains no architecture.
need_arm_sysroot() {
  local installed=$1/installed.txt state=$1/apt package link
  [[ -f $installed && $(<"$installed") == "${libraries[*]}" ]] && return
  command -v apt-get >/dev/null || die "the arm64 libraries come from Debian, and need apt-get"
  echo "Unpacking for arm64 ${libraries[*]}"
  rm -rf "$1"
  mkdir -p "$state"/{lists,archives}/partial
  touch "$state/status"
  # The system's hooks would work on the system's state.
  printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >"$state/apt.conf"
  local apt=(apt-get -qq -c "$state/apt.conf" -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state"
    -o Debug::NoLocking=true)
  "${apt[@]}" update || true
  "${apt[@]}" install --download-only --no-install-recommends "${libraries[@]}"
  for package in "$state"/archives/*.deb; do dpkg-deb --extract "$package" "$1"; done
  rm -rf "$state"
  # An absolute link would lead out to this machine's own libraries.
  find "$1" -lname '/*' -print0 | while read -rd '' link; do
    ln -sfnr "$1$(readlink "$link")" "$link"
  done
  # LLVM names one library by its absolute path.
  sed -i "s|;/usr/lib/aarch64|;\${CMAKE_SYSROOT}/usr/lib/aarch64|" \
    "$1"/usr/lib/llvm-19/lib/cmake/llvm/LLVMExports.cmake
  [[ -e $1/lib ]] || ln -s usr/lib "$1/lib"
  echo "${libraries[*]}" >"$installed"
}
