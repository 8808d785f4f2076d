#!/usr/bin/env bash
# Installs the last commit in each way that docs/installing.md gives, outside the checkout, removes
# what it was built from, and uses it. Started by `tools/dev.sh package [WAY...]`.
set -euo pipefail

root=$(dirname "$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

git init --quiet --initial-branch main repository
git -C repository pull --quiet --update-shallow "$root" HEAD
url=file://$scratch/repository
mkdir gpusim tmp
cp -L "$root/build/gpusim/libcuda.so.1" gpusim

unset PYTHONPATH LD_LIBRARY_PATH VIRTUAL_ENV
export ACCY_CACHE_DIR=off CMAKE_GENERATOR=Ninja TMPDIR=$scratch/tmp
# With the preset's compiler, flags and folders, all but one of the builds find the same objects in
# ccache. pip would name the compiler as Python's own build did.
export CXX=${CXX:-c++} CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$scratch CCACHE_NOHASHDIR=1
flags=(-DCMAKE_CXX_FLAGS_RELEASE=-O2 -DACCY_WARNINGS_AS_ERRORS=ON)
with_cuda=("-DACCY_CUDA_ROOT=$ACCY_CUDA_ROOT")
export SKBUILD_BUILD_DIR=build CMAKE_ARGS=${flags[*]}

die() {
  echo "as_a_user.sh: $*" >&2
  exit 1
}

# quietly COMMAND...: keeps its output in $scratch/log, and shows it only if the command fails.
quietly() { "$@" >"$scratch/log" 2>&1 || die "$* failed: $(tail -n 40 "$scratch/log")"; }

logged() { tr -s ' \n' ' ' <"$scratch/log" | grep -F -- "$1" >/dev/null || die "no \"$1\" in: $(<"$scratch/log")"; }

# computes COMMAND...: [[1, 2], [3, 4]] squared, sorted downwards and summed along its rows.
computes() {
  quietly env LD_LIBRARY_PATH="$scratch/gpusim" "$@"
  logged "10 17 22 37"
}

# refuses WORDS COMMAND...
refuses() {
  ! env LD_LIBRARY_PATH="$scratch/gpusim" "${@:2}" >"$scratch/log" 2>&1 || die "${*:2} succeeded"
  logged "$1"
}

# new_project N: the folder app, whose CMakeLists.txt ends in the manual's Nth block of CMake.
new_project() {
  rm -rf app
  mkdir app
  cp "$root/tests/package/consumer/first.cpp" app/main.cpp
  {
    printf '%s\n' 'cmake_minimum_required(VERSION 3.25)' 'project(app LANGUAGES CXX)'
    awk -v wanted="$1" '/^```/ { on = /cmake/ && ++seen == wanted; next } on' "$root/docs/installing.md"
  } >app/CMakeLists.txt
}

# unpack_archive CMAKE_ARGUMENT...: leaves only the folder accy, and the project app built on it.
unpack_archive() {
  rm -rf accy
  mkdir accy
  git clone --quiet "$url" source
  quietly cmake -S source -B source/build "${flags[@]}" "$@"
  cp log configured
  quietly cmake --build source/build --target package
  tar -xzf source/build/accy-*.tar.gz -C accy --strip-components 1
  rm -rf source
  new_project 1
  quietly cmake -S app -B app/build -DCMAKE_PREFIX_PATH="$scratch/accy"
  quietly cmake --build app/build
}

archive() {
  unpack_archive "${with_cuda[@]}"
  computes app/build/app cpu
  computes app/build/app cuda
  quietly accy/bin/accy run sort f32:100 -o sorted.npy

  local library words
  library=$(dirname accy/lib*/libaccy.so)
  read -ra words < <(PKG_CONFIG_PATH=$library/pkgconfig pkg-config --cflags --libs accy)
  quietly c++ -std=c++20 app/main.cpp "${words[@]}" -Wl,-rpath,"$scratch/$library" -o app/by_hand
  computes app/by_hand cpu
}

without_cuda() {
  # From CMake they are hidden, and for the compiler they are shadowed.
  local hidden=("$ACCY_CUDA_ROOT/include" /usr/local/{cuda/,}include "${CUDA_HOME:-}/include")
  mkdir shadows
  echo '#error "a CUDA header is used"' | tee shadows/cuda.h >shadows/nvrtc.h
  CPATH=$scratch/shadows unpack_archive "-DCMAKE_IGNORE_PATH=$(IFS=';' && echo "${hidden[*]}")"
  cp configured log
  logged "accy will have no cuda device"
  computes app/build/app cpu
  refuses "the cuda device is missing" app/build/app cuda
  refuses "the cuda device is missing" accy/bin/accy explain sort f32:100 --device cuda
}

without_llvm() {
  unpack_archive "${with_cuda[@]}" -DCMAKE_DISABLE_FIND_PACKAGE_LLVM=ON
  cp configured log
  logged "accy will have no cpu device"
  computes app/build/app cuda
  refuses "the cpu device is missing" app/build/app cpu
  refuses "the cpu device is missing" accy/bin/accy run sort f32:100 --device cpu -o sorted.npy
}

fetch_content() {
  new_project 2
  cat >>app/CMakeLists.txt <<'END'
install(TARGETS app)
set_target_properties(app PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
foreach(setting CMAKE_BUILD_TYPE CMAKE_CXX_STANDARD CMAKE_UNITY_BUILD CMAKE_RUNTIME_OUTPUT_DIRECTORY
        CMAKE_CXX_FLAGS CPACK_GENERATOR)
  if(${setting})
    message(FATAL_ERROR "accy set its parent's ${setting}")
  endif()
endforeach()
END
  quietly cmake -S app -B app/build -DACCY_URL="$url" "${with_cuda[@]}" -DCMAKE_INSTALL_LIBDIR=lib
  quietly cmake --build app/build
  computes app/build/app cpu
  [[ -z $(find app/build -name CTestTestfile.cmake -o -path '*/accy-build/bin/*') ]] ||
    die "FetchContent made tests or tools"
  quietly cmake --install app/build --prefix alone
  [[ $(find alone ! -type d) == alone/bin/app ]] || die "accy installed itself unasked"

  quietly cmake -S app -B app/build -DACCY_INSTALL=ON
  quietly cmake --build app/build
  quietly cmake --install app/build --prefix together
  rm -rf app
  computes together/bin/app cpu
  computes together/bin/app cuda
}

# use_python REQUIREMENT: in a new environment, which is never activated.
use_python() {
  python3 -m venv --clear environment
  quietly environment/bin/pip install "$1" -r "$root/tools/dev/requirements/cuda.txt"
  computes environment/bin/python -c '
import accy, numpy
x = numpy.array([[1, 2], [3, 4]])
print(*accy.scan(accy.sort(accy.matmul(x, x), descending=True)).flat)'
  quietly environment/bin/accy run sort f32:100 --device cpu -o sorted.npy
  quietly env LD_LIBRARY_PATH="$scratch/gpusim" environment/bin/accy run scan f32:9 --device cuda -o sums.npy
  quietly env -u CUDA_HOME -u CUDA_PATH environment/bin/accy devices
  logged "site-packages/nvidia/cu13/lib/libnvrtc.so.13"
}

# use_wheel FILE
use_wheel() {
  use_python "$1"

  # Its library serves C++ too.
  local package
  package=$(echo "$scratch"/environment/lib/*/site-packages/accy)
  new_project 1
  quietly cmake -S app -B app/build -DCMAKE_PREFIX_PATH="$package"
  quietly cmake --build app/build
  computes app/build/app cpu
  quietly c++ -std=c++20 "$root/tests/package/consumer/arena.cpp" -I"$package/include" -ltbb \
    "$package"/lib/libaccy.so.? -Wl,-rpath,"$package/lib" -o app/arena
  quietly app/arena

  # The package's tests, with only the downloaded model's skipped. Each way has its own Python.
  local neighbours=$root/build/neighbours/$way
  (
    cd "$root" && source tools/dev/install.sh
    for list in checks neighbours; do venv=$neighbours need_python "$list" --no-compile; done
  )
  local python=$neighbours/bin/python
  quietly "$python" -m pip install --no-deps --force-reinstall "$1"
  quietly env ACCY_TEST_GPUSIM="$scratch/gpusim" "$python" -m pytest --quiet "$root/tests/python"
  tail -n 1 log
  ! grep SKIPPED log | grep -v 'takes a real model' || die "tests were skipped"
}

wheel() {
  git clone --quiet "$url" source
  python3 -m venv --clear environment
  quietly environment/bin/pip wheel --no-deps ./source
  rm -rf source
  use_wheel accy-*.whl
}

pip_git() { use_python "git+$url"; }

pip_without_llvm() {
  python3 -m venv --clear environment
  local install=(env CMAKE_ARGS="$CMAKE_ARGS -DCMAKE_DISABLE_FIND_PACKAGE_LLVM=ON"
    environment/bin/pip install "git+$url")
  refuses "sudo apt-get install llvm-19-dev" "${install[@]}"
  logged "pip install -C cmake.define.ACCY_WITH_CPU=OFF"
  quietly "${install[@]}" -C cmake.define.ACCY_WITH_CPU=OFF
  refuses "the cpu device is missing" environment/bin/python -c 'import accy; accy.sort([2, 1])'
}

# The last two take the wheels that `tools/dev.sh wheel` makes of the checkout as it is.
portable_wheel() {
  quietly "$root/tools/dev.sh" wheel
  # Only this way builds the module for the stable ABI on Debian 12, whose Python is older.
  PATH=$root/build/manylinux/python3.12/bin:$PATH use_wheel "$root"/build/wheels/accy-*-abi3-*.whl
}

fresh_root() {
  quietly "$root/tools/dev.sh" wheel
  env -C "$root" tests/package/fresh_root.sh "$scratch/roots"
}

all=(archive without_cuda without_llvm fetch_content wheel pip_git pip_without_llvm portable_wheel fresh_root)
(($# > 0)) || set -- "${all[@]}"
for way in "$@"; do
  [[ " ${all[*]} " == *" $way "* ]] || die "$way is none of ${all[*]}"
  start=$SECONDS
  "$way"
  echo "$way works ($((SECONDS - start)) s)"
done
