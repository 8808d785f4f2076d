#!/usr/bin/env bash
# Builds the portable wheels in build/wheels. Started by `tools/dev.sh wheel`.
set -euo pipefail
# shellcheck source=tools/dev/install.sh
source tools/dev/install.sh

platform=manylinux_2_28_x86_64
most_bytes=60000000
pythons=(3.12 3.11) # 3.12's wheel uses the stable ABI, and so serves every later Python
work=$PWD/build/manylinux
wheels=$PWD/build/wheels

# The packages whose code ends up in a wheel. These builds of LLVM need nothing from a libstdc++
# newer than the compiler's. Later builds of TBB need a newer one than the platform has.
bundled=(
  "llvmdev=19.1.7=*_1" "clangdev=19.1.7=*_1" tbb=2021.7.0 zlib=1.3 zstd-static=1.5
  spdlog=1.11 fmt=9.1 nlohmann_json=3.11 xxhash=0.8 dlpack=0.8 cli11=2.3
)
toolchain=$work/toolchain
runtime=$work/runtime
site_packages=$work/python3.12/lib/python3.12/site-packages

install_tools() {
  need_packages cmake ninja-build ccache
  need_conda "$toolchain" gxx_impl_linux-64=12.4 sysroot_linux-64=2.28 lld=19.1.7 tbb-devel "${bundled[@]}"
  # Otherwise every file that this compiler links would look for libraries in the toolchain.
  sed -i 's/%{!static:-rpath [^}]*}//' "$toolchain"/lib/gcc/*/*/specs
  # The newest C++ runtime that the platform promises.
  need_conda "$runtime" libstdcxx-ng=7.5 libgcc-ng=7.5
  local python
  for python in "${pythons[@]}"; do
    need_conda "$work/python$python" "python=$python" pip
    venv=$work/python$python need_python wheel --root-user-action ignore
  done
  venv=$work/python3.12 need_python cuda --root-user-action ignore
}

# Linker scripts that stand in for libraries. What the old C++ runtime has comes from the system's at
# run time, so that a process has one state for exceptions, locales and `new`. Only what is newer is
# linked in. LLVM asks for a shared zstd, which a system need not have.
write_linker_scripts() {
  mkdir -p "$work/link"
  echo "INPUT(\"$runtime/lib/libstdc++.so.6\" -l:libstdc++.a)" >"$work/link/libstdc++.so"
  echo "GROUP(\"$runtime/lib/libgcc_s.so.1\" -lgcc)" >"$work/link/libgcc_s.so"
  echo "INPUT(\"$toolchain/lib/libzstd.a\")" >"$work/link/libzstd.so"
}

gather_licenses() {
  local package unpacked
  mkdir "$work/licenses"
  for package in "${bundled[@]%%=*}"; do
    unpacked=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$toolchain/conda-meta/$package"-[0-9]*.json)
    cp -r "$unpacked/info/licenses" "$work/licenses/$package"
  done
  cp -r "$toolchain/share/licenses/libstdc++" "$work/licenses"
  cp -r "$site_packages"/nanobind-*.dist-info/licenses "$work/licenses/nanobind"
  cp "$site_packages"/numpy-*.dist-info/licenses/LICENSE.txt "$work/licenses/numpy.txt"
  # nanobind's hash map has its licence only at the head of its source.
  sed '/\*\//q' "$site_packages/nanobind/ext/robin_map/include/tsl/robin_map.h" >"$work/licenses/robin_map.txt"
}

# build_wheel PYTHON_VERSION. All share one build folder, so a later one compiles only the module.
build_wheel() {
  local settings=(
    "build-dir=$work/objects" cmake.args=--fresh
    cmake.define.{ACCY_WITH_CUDA=ON,ZLIB_USE_STATIC_LIBS=ON,CMAKE_CXX_FLAGS_RELEASE=-O2}
    cmake.define.CMAKE_CXX_COMPILER_LAUNCHER=ccache
    cmake.define.NB_HAS_MTLS_GNU2=OFF # old versions of glibc lose registers in such an access
    "cmake.define.CMAKE_PREFIX_PATH=$toolchain"
    "cmake.define.zstd_LIBRARY=$work/link/libzstd.so"
    "cmake.define.ACCY_CUDA_ROOT=$site_packages/nvidia/cu13"
    "cmake.define.ACCY_WHEEL_LICENSES=$work/licenses"
  )
  env -u CMAKE_ARGS -u CFLAGS -u CXXFLAGS -u CPATH -u LIBRARY_PATH -u SKBUILD_BUILD_DIR \
    CC="$toolchain/bin/x86_64-conda-linux-gnu-gcc" CXX="$toolchain/bin/x86_64-conda-linux-gnu-g++" \
    LDFLAGS="-L$work/link -Wl,--exclude-libs,ALL" \
    "$work/python$1/bin/python" -m pip wheel --quiet --disable-pip-version-check --no-deps \
    --no-build-isolation --wheel-dir "$work/unrepaired" "${settings[@]/#/--config-settings=}" .
}

# auditwheel copies TBB in under a name of its own, and refuses a wheel that needs a newer platform.
repair_wheels() {
  PATH=$work/python3.12/bin:$PATH LD_LIBRARY_PATH=$toolchain/lib auditwheel repair --plat "$platform" \
    --only-plat --wheel-dir "$work/repaired" "$work"/unrepaired/*.whl
  local wheel
  for wheel in "$work"/repaired/*.whl; do
    (($(stat -c %s "$wheel") <= most_bytes)) || die "$wheel has more than $most_bytes bytes"
  done
}

[[ $(uname -m) == x86_64 ]] || die "portable wheels are built only on and for x86-64"
rm -rf "$work"/{licenses,unrepaired,repaired}
install_tools
write_linker_scripts
gather_licenses
for python in "${pythons[@]}"; do
  echo "Building the wheel for Python $python"
  build_wheel "$python"
done
repair_wheels
rm -rf "$wheels"
mv "$work/repaired" "$wheels"
du --si "$wheels"/*.whl
