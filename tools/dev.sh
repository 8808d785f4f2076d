#!/usr/bin/env bash
# The one entry point for building and checking accy. Each verb installs what it lacks.
set -euo pipefail

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
cd "$root"
# shellcheck source=tools/dev/install.sh
source tools/dev/install.sh

usage() {
  cat <<'END'
usage: tools/dev.sh VERB

  build            build/bin/accy, build/lib and build/gpusim/libcuda.so.1, optimised
  demo             run a short program of matmul, sort and scan, cold, cached and warm
  test [--full]    every check: tests, spills, layers, lint and sanitizers; --full tests every kernel
  lint             clang-format, ruff, mypy, shellcheck and clang-tidy
  fuzz [SECONDS]   fuzz each parser for that long, or for ten minutes
  format           rewrite C++, CUDA and Python in the project's style
  bench [--newest] [ARG...]
                   compare with other libraries: Debian's, or with --newest conda-forge's too
  fit [OP...]      time the CPU's candidates, and refit families/common/cpu_rates.hpp; see --help
  wheel            build the portable Python wheels in build/wheels; needs micromamba
  package [WAY...] install accy in each way, and use it; beside PyTorch, Triton and Numba too (10 GB)
  gpu-kit [ARG...] make a folder that tests and measures accy on a machine with a GPU
  calibrate [ARG]  test gpusim on CUB, CUTLASS and Triton, and audit our CUDA kernels without a GPU
  arm [ARG...]     build for 64-bit Arm, and test every CPU candidate under QEMU; see --help
  example          run matmul, sort and scan on a language model's embeddings, which it downloads
  generate [PROMPT [OPTION...]]
                   download the language model SmolLM2-135M-Instruct (270 MB), and let it answer

CMAKE_BUILD_PARALLEL_LEVEL limits the number of jobs. ACCY_CUDA_ROOT or CUDA_HOME names a CUDA
Toolkit; without one, NVRTC and the headers come from NVIDIA's wheels.
END
}

jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

# configure PRESET [CMAKE_ARGUMENT...]
configure() {
  need_packages "${build_packages[@]}"
  need_cuda
  # CUDA is found afresh, in case a toolkit has come or gone.
  cmake --preset "$@" -DACCY_CUDA_ROOT="$cuda_root" -UACCY_CUDA_INCLUDE_DIR -UACCY_NVRTC_LIBRARY \
    --log-level=WARNING >/dev/null
}

# compile FOLDER TARGET...
compile() {
  cmake --build "$1" --parallel "$jobs" --target "${@:2}"
}

# run_tests PRESET [CTEST_ARGUMENT...]
run_tests() {
  ctest --preset "$@" --parallel "$jobs" --no-tests=error
}

# sources EXTENSION...: the project's files of those kinds, each ending in a NUL.
sources() {
  local extension
  for extension in "$@"; do
    find include support cache jit runtime families tools tests -type f -name "*.$extension" -print0
  done
}

cxx_sources() { sources c h cpp hpp cu cuh; }

# stages FUNCTION...: runs them all, even after one fails, so that one run shows every fault.
stages() {
  local stage start status failed=()
  for stage in "$@"; do
    echo "== $stage"
    start=$SECONDS
    # As a condition, the stage would carry on past its own failures.
    set +e
    (set -e; "$stage")
    status=$?
    set -e
    echo "== $stage took $((SECONDS - start)) s"
    ((status == 0)) || failed+=("$stage")
  done
  ((${#failed[@]} == 0)) || die "failed: ${failed[*]}"
}

with_python=(-DACCY_BUILD_PYTHON=ON -DPython_EXECUTABLE="$venv/bin/python")

check_tests() {
  configure release "${with_python[@]}"
  compile build all
  run_tests release
}

# calibrate ARGUMENT...
calibrate() {
  "$venv/bin/python" -B tools/calibrate/calibrate.py --build build --cuda "$cuda_root" --jobs "$jobs" "$@"
}

# A sample, with the oldest NVRTC among its compilers. It installs those that are missing.
check_registers() {
  configure release
  compile build accy_cli
  local sample=120
  [[ -z ${ACCY_TEST_FULL:-} ]] || sample=600
  calibrate registers --nvrtc 12.0 --nvrtc 13.0 --sample "$sample"
}

check_layers() { "$venv/bin/python" tools/dev/check_layers.py "$root"; }

check_format() { cxx_sources | xargs -0 clang-format-19 --dry-run -Werror; }

check_python() {
  "$venv/bin/ruff" check --quiet tools tests
  "$venv/bin/ruff" format --quiet --diff tools tests
  "$venv/bin/mypy" --no-error-summary
  # These call the package's ops with fields as keywords, whose types the build writes.
  configure release "${with_python[@]}"
  compile build accy_python_package
  MYPYPATH=build/python "$venv/bin/mypy" --no-error-summary tools/examples/*.py tools/gpu-kit/python/*.py
}

check_shell() { sources sh | xargs -0 shellcheck --external-sources .ci/run; }

# Configured for its compile commands alone. Debug keeps each target in one unit.
check_tidy() {
  configure release -B build/lint -DACCY_BUILD_BENCH=ON -DACCY_WARNINGS_AS_ERRORS=OFF \
    -DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_CXX_COMPILER_LAUNCHER= \
    -DCMAKE_BUILD_TYPE=Debug -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON "${with_python[@]}"
  "$venv/bin/python" tools/dev/tidy.py build/lint --jobs "$jobs"
}

configure_sanitizers() {
  need_packages "${sanitizer_packages[@]}"
  # Afresh, because CMake forgets the preset if it finds another compiler in its cache.
  configure sanitize --fresh
}

# A test is named after its program, with the device after a dot.
check_sanitizers() {
  # The plugins and gpusim are borrowed from the plain build.
  configure release
  compile build accy gpusim
  configure_sanitizers
  local targets
  mapfile -t targets < <(ctest --preset sanitize --show-only --label-regex '^sanitize$' |
    sed -n 's/^ *Test *#[0-9]*: \([^. ]*\).*/\1/p' | sort -u)
  ((${#targets[@]} > 0)) || die "no test has the label sanitize"
  compile build-sanitize "${targets[@]}"
  run_tests sanitize --label-regex '^sanitize$'
}

quick_lint=(check_format check_python check_shell)

# clang-tidy runs meanwhile, whenever the other stages leave a core idle.
check_everything() {
  (trap - INT; renice -n 19 "$BASHPID" >/dev/null; stages check_tidy) >build/tidy.log 2>&1 &
  local tidy=$! status
  set +e
  (stages check_tests check_registers check_layers "${quick_lint[@]}" check_sanitizers)
  status=$?
  wait "$tidy" || status=1
  cat build/tidy.log
  return "$status"
}

need_checkers() {
  need_packages "${build_packages[@]}" "${lint_packages[@]}" "${bench_packages[@]}" python3-dev
  need_python checks
}

verb=${1:-}
shift || true
case "$verb $*" in
  "build ")
    configure release
    compile build accy accy_c accy_cli gpusim
    ;;
  "demo ")
    configure release
    compile build accy_demo
    build/bin/accy_demo
    ;;
  "test " | "test --full")
    (($# == 0)) || export ACCY_TEST_FULL=1
    need_checkers
    need_packages "${test_packages[@]}" "${sanitizer_packages[@]}"
    need_cuda
    try_for_torch
    check_everything
    ;;
  "lint ")
    need_checkers
    stages "${quick_lint[@]}" check_tidy
    ;;
  "fuzz "*)
    configure_sanitizers
    compile build-sanitize fuzz_test
    ctest --preset sanitize --show-only --label-regex '^fuzz$' | sed -n 's/.*: fuzz_test\.//p' |
      xargs -P "$jobs" -I{} build-sanitize/bin/fuzz_test --target={} -max_total_time="${1:-600}" \
        -verbosity=0 -artifact_prefix=build-sanitize/corpus/{}- build-sanitize/corpus/{}
    ;;
  "format ")
    need_packages clang-format-19
    need_python checks
    cxx_sources | xargs -0 clang-format-19 -i
    "$venv/bin/ruff" check --quiet --select I --fix tools tests
    "$venv/bin/ruff" format --quiet tools tests
    ;;
  "bench "*)
    need_packages "${build_packages[@]}" "${bench_packages[@]}" "${static_peer_packages[@]}" python3-dev
    if [[ ${1:-} == --newest ]]; then
      shift
      need_newest_peers
    fi
    need_python checks
    configure release -DACCY_BUILD_BENCH=ON "${with_python[@]}"
    compile build accy_bench accy_bench_cpu accy_python_package >&2
    build/bin/accy_bench "$@"
    ;;
  "fit "*)
    configure release
    compile build accy_cli >&2
    need_packages clang-format-19
    python3 -B tools/dev/fit.py --accy build/bin/accy "$@"
    clang-format-19 -i families/common/cpu_rates.hpp
    ;;
  "wheel ")
    CMAKE_BUILD_PARALLEL_LEVEL=$jobs tools/dev/wheel.sh
    ;;
  "package "*)
    need_packages git pkgconf python3-dev
    configure release
    compile build gpusim
    ACCY_CUDA_ROOT=$cuda_root CMAKE_BUILD_PARALLEL_LEVEL=$jobs tests/package/as_a_user.sh "$@"
    ;;
  "gpu-kit "*)
    need_packages "${build_packages[@]}"
    need_cuda
    need_python checks
    ACCY_CUDA_ROOT=$cuda_root tools/gpu-kit/make.sh "$@"
    ;;
  "calibrate "*)
    configure release
    need_python calibrate --no-deps
    compile build accy_cli gpusim_test
    calibrate "$@"
    ;;
  "arm "*)
    configure release
    need_packages "${arm_packages[@]}" python3
    need_arm_sysroot "$root/build/arm/sysroot"
    configure arm -DCMAKE_FIND_ROOT_PATH="$cuda_root"
    compile build accy_cli native_compiler print_plans
    compile build/arm accy_cli forwarding_compiler print_plans \
      api_test common_kernels_test jit_cpu_test matmul_test
    python3 -B tests/arm/check.py --native build --arm build/arm --jobs "$jobs" "$@"
    ;;
  "example ")
    configure release
    need_python example
    compile build accy_cli gpusim
    "$venv/bin/python" tools/examples/embeddings.py --accy build/bin/accy --gpusim build/gpusim
    ;;
  "generate "*)
    need_packages python3-dev
    need_python checks
    configure release "${with_python[@]}"
    compile build accy_python_package >&2
    model=build/models/SmolLM2-135M-Instruct-F16.gguf # the benchmark looks for it there
    if [[ ! -f $model ]]; then
      need_python example
      "$venv/bin/python" tools/examples/fetch_model.py "$model"
    fi
    (($# > 0)) || set -- "What is the capital of France, and what is it known for?"
    PYTHONPATH=build/python "$venv/bin/python" -B tools/examples/generate.py "$model" "$@"
    ;;
  "help " | "--help " | "-h ")
    usage
    ;;
  *)
    usage >&2
    exit 2
    ;;
esac
