#!/usr/bin/env bash
# Installs the portable wheels with pip in root file systems that have no compiler, LLVM or TBB, and
# uses them there. Usage, in the repository's root: fresh_root.sh EMPTY_FOLDER
set -euo pipefail
# shellcheck source=tools/dev/install.sh
source tools/dev/install.sh

scratch=$1
((EUID == 0)) || die "only root can make a fresh root"
need_packages debootstrap

# Debian 11's own Python is too old, so these are conda-forge's, less its C++ runtime and linker.
pythons=(3.11 3.12 3.15)
mkdir -p "$scratch/opt/wheels"
cp build/wheels/*.whl "$scratch/opt/wheels"
cp tests/package/consumer/first.py "$scratch/opt"
for version in "${pythons[@]}"; do
  prefix=$scratch/opt/$version
  need_conda "$prefix" "python=$version" pip
  "$prefix/bin/python" -m pip download --quiet --only-binary :all: --platform manylinux_2_28_x86_64 \
    --dest "$scratch/opt/wheels" numpy
  rm -rf "$prefix"/lib/lib{stdc++,gcc_s}.so* "$prefix"/{bin/*-ld,compiler_compat,*-conda-linux-gnu}
done

debian_11() { debootstrap --variant=minbase bullseye "$1" >/dev/null; }

# The oldest system that the wheels' tag admits: only glibc 2.28 and GCC 7's runtime.
glibc_2_28() {
  mkdir -p "$1"/{dev,lib64,proc,tmp}
  cp -L build/manylinux/toolchain/*/sysroot/lib64/{ld-linux-x86-64,lib{c,dl,m,pthread,rt,util}}.so.? \
    build/manylinux/runtime/lib/lib{gcc_s,stdc++}.so.? "$1/lib64"
}

# inside SETTING COMMAND...: runs it in $root, with a cold cache and nothing else in its environment.
inside() {
  # shellcheck disable=SC2016
  unshare --mount sh -c 'mount --rbind /dev "$0/dev" && mount --rbind /proc "$0/proc" && exec "$@"' \
    "$root" env -i ACCY_CACHE_DIR=off "$1" "$(command -v chroot)" "$root" "${@:2}"
}

for system in debian_11 glibc_2_28; do
  root=$scratch/$system
  "$system" "$root"
  cp -al "$scratch/opt" "$root"
  ! find "$root" | grep -Ei '/(lib)?(llvm|clang|tbb)[^/]*\.so|/bin/(.*-)?(cc|gcc|clang|as|ld)$' ||
    die "$system is not bare"
  for version in "${pythons[@]}"; do
    python=/opt/$version/bin/python
    inside PIP_ROOT_USER_ACTION=ignore "$python" -m pip install --quiet --no-cache-dir --no-compile \
      --no-index --find-links /opt/wheels accy
    inside ACCY_RECORD=/tmp/calls.txt "$python" /opt/first.py
  done
  # The last wheel's command makes a bundle, on which the first wheel runs without its compiler.
  inside ACCY_JIT=on "/opt/${pythons[-1]}/bin/accy" compile --workload /tmp/calls.txt --bundle /tmp/first.bundle
  rm "$root/opt/${pythons[0]}/lib/python${pythons[0]}/site-packages/accy/lib/libaccy_cpu_compiler.so"
  inside ACCY_BUNDLE=/tmp/first.bundle "/opt/${pythons[0]}/bin/python" /opt/first.py
done
