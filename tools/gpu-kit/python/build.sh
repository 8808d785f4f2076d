#!/usr/bin/env bash
# build.sh FOLDER: makes accy's package there for this machine's python3. The kit carries the
# module's source, since a compiled one serves only one version of Python.
set -euo pipefail
folder=$1
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")

mkdir -p "$folder"
cp -r "$here/tools/python/accy" "$here"/libaccy.so.* "$folder"
mapfile -t flags < <(python3 -c 'import numpy, sysconfig
print("-I" + sysconfig.get_path("include"), "-I" + numpy.get_include(), sep="\n")')
for source in "$here"/nanobind/src/nb_combined.cpp "$here"/tools/python/native/*.cpp; do
  echo "#include \"${source#"$here/"}\""
done >"$folder/module.cpp"
# shellcheck disable=SC2016 # the loader expands it
"${CXX:-c++}" -std=c++20 -w -shared -fPIC -fvisibility=hidden -fno-strict-aliasing -DNDEBUG \
  -DNB_DOMAIN=accy -DACCY_VERSION='"kit"' "${flags[@]}" -I"$here" -I"$here/include" \
  -I"$here/nanobind/include" -I"$here/nanobind/ext/robin_map/include" "$folder/module.cpp" \
  "$folder"/libaccy.so.* -Wl,-rpath,'$ORIGIN/..' -o "$folder/accy/_native.so"
