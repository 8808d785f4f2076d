#!/usr/bin/env bash
# rehearse.sh KIT_SOURCES BUILD IDLE_PEER: makes the GPU kit and runs parts of it on gpusim.
set -euo pipefail
sources=$1 build=$2 idle_peer=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

fail() {
  cat output
  echo "FAILED: $*"
  exit 1
}

# expect_run STATUS COMMAND...
expect_run() {
  local status=0
  "${@:2}" >output 2>&1 || status=$?
  ((status == $1)) || fail "${*:2} gave status $status, not $1"
}

# expect_lines PATTERN...
expect_lines() {
  local pattern
  for pattern in "$@"; do grep -qE -- "$pattern" output || fail "no line matches $pattern"; done
}

# Stands in for compute-sanitizer, whose first six words are options. It finds a race in accy, and
# hangs when checking synchronisation.
mkdir tools
cat >tools/compute-sanitizer <<'END'
#!/usr/bin/env bash
case $2:${7##*/} in
  racecheck:accy) echo "a race" && exit 1 ;;
  initcheck:*) echo "Error: Device not supported" && exit 1 ;;
  synccheck:accy) exec sleep 600 ;;
esac
exec "${@:7}"
END
chmod +x tools/compute-sanitizer
export PATH=$work/tools:$PATH

expect_run 0 "$sources/make.sh" --built "$build" --arch none --output made
mv made "moved kit"
run=("$work/moved kit/run.sh" --seconds 3000)

expect_run 0 "${run[@]}" 'selftest copy 1' 'memcheck copy' 'initcheck copy' 'bench copy' \
  'MATMUL 4095x4097x4093' 'syrk lower' 'scan f16 2^20' 'pairs 2^16' 'topk 64x50257' 'host copy' \
  'saturate compact' 'saturate syrk'
cmp output report.md || fail "the report is not what was printed"
expect_lines '^passed +copy' '^\| selftest copy seed 1 \| passed' '^\| memcheck copy \| passed' \
  '^\| initcheck \| skipped' '^\| cubins \| skipped' '^\| host \| passed' '^0 not passed' \
  '^\| copy f32 .*agrees with the peer' '^\| matmul bf16 .*agrees with the host.*skipped' \
  '^\| wgmma matmul .*agrees with the host \| wgmma_.*\(pin\)' '^\| syrk f32 .*agrees with the host' \
  '^\| scan f16 .*agrees with the host' '^\| sort u32 pairs .*agrees with the host' \
  '^\| topk f32 .*agrees with the host' '^passed +lookback' '^\| saturate compact \| passed \|' \
  '^passed +triangular_wgmma' '^\| saturate syrk wgmma \| passed \|'
! grep -E '[0-9] (ns|us|µs|ms|GB/s|TFLOP/s|G keys/s)' output || fail "gpusim's times are shown"

expect_run 0 env ACCY_CACHE_DIR= "${run[@]}" --tune tuned.aqt 'scan i32 2^20'
expect_lines '^\| scan i32 .*agrees with the host.*\(tuned\)' '^\| table \| passed'
expect_run 0 env ACCY_CACHE_DIR= ACCY_TABLE=tuned.aqt "${run[@]}" 'scan i32 2^20'
expect_lines '^\| scan i32 .*\(table\)'

expect_run 1 "${run[@]}" 'racecheck copy' 'bench copy'
expect_lines '^a race' '^\| racecheck copy \| FAILED' '^\| bench copy \| passed'

# Out of time in the stand-in, or on a busy machine even before it.
expect_run 1 "${run[@]}" --seconds 4 'synccheck copy'
expect_lines '^\| synccheck.* \| OUT OF TIME'

mkdir peers
cp "$idle_peer" peers/cublas.so
cp "$idle_peer" peers/cub.so
expect_run 1 "moved kit/bin/gpu-bench" run peers 'bench matmul bf16 4095x4097x4093' 'bench scan f16 2^20'
expect_lines '^\| matmul .*FAILED: 3431 differ' '^\| scan .*FAILED: 20000 differ'

expect_run 2 "${run[@]}" 'bench nothing'
expect_lines 'no item matches'
expect_run 1 env GPUSIM_DEVICES=0 "${run[@]}"
expect_lines '^No GPU can be used'
expect_run 1 "$sources/make.sh" --built "$build" --arch none --output tools
expect_lines 'is not a kit'
