#!/usr/bin/env bash
# rehearse.sh KIT_SOURCES BUILD FAULTY_PEER: makes the GPU kit and runs parts of it on gpusim.
set -euo pipefail
sources=$1 build=$2 faulty_peer=$3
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

# Stands in for compute-sanitizer, whose first eight words are options. It finds a race, and hangs
# when checking synchronisation.
mkdir tools
cat >tools/compute-sanitizer <<'END'
#!/usr/bin/env bash
[[ -z ${UNSUPPORTED:-} ]] || { echo "Error: Device not supported" && exit 1; }
case $8 in
  racecheck) echo "a race" && exit 1 ;;
  synccheck) exec sleep 600 ;;
esac
exec "${@:9}"
END
chmod +x tools/compute-sanitizer
export PATH=$work/tools:$PATH

expect_run 0 "$sources/make.sh" --built "$build" --arch none --output made
mv made "moved kit"
kit="$work/moved kit"
run=("$kit/run.sh" --seconds 3000)

# Every op is in each stage that comes from its family.
expect_run 0 "${run[@]}" --list
for op in $("$kit/bin/accy" selftest --device cuda --list | awk '$1 == "skipped" { print $2 }' | uniq); do
  expect_lines "^selftest $op seed 3" "^embedding streams $op$" "^embedding graphs $op$" \
    "^sanitizer racecheck $op$"
  case $op in
    einsum) ;;
    herk | search-sorted) expect_lines "^spread $op (c64|i64):" ;;
    *) expect_lines "^spread $op f32:" "^spread $op bf16:" ;;
  esac
done
expect_lines '^selftest pytorch' '^selftest matmul wgmma' '^embedding matmul vendor'

expect_run 0 "${run[@]}" --output "first run" 'selftest gather 1' 'saturate compact' \
  'embedding gather' 'first call' 'bad indices' 'syrk vendor' 'memcheck gather' 'bench copy' \
  'bench a.T' 'bench GELU' 'bench f64' 'bench 16x4096x4096 q8_0' 'bench syrk lower' 'bench herk lower' \
  'bench scan f16 2^20' 'bench pairs 2^16' 'every length' \
  'bench topk 64x50257' 'host copy' 'times copy' 'spread compact f32:1024'
cmp output "first run/report.md" || fail "the report is not what was printed"
expect_lines '^passed +rows_x4' '^passed +lookback' '^passed +its own stream' '^passed +replay 3' \
  '^\| selftest \| 2 of 2 passed' '^\| embedding \| 6 of 6 passed' '^\| sanitizer \| 1 of 1 passed' \
  '^\| embedding syrk vendor \| 1 skipped' '^\| bench \| 10 of 10 ran; 9 skipped' \
  '^\| host \| 1 of 1 ran \|' '^\| cubins \| skipped' '^0 not passed' \
  '^\| copy f32 .*agrees with the peer' '^\| matmul .* a.T.*agrees with the host \| .*\(model\)' \
  '^\| matmul .* gelu.*agrees with the host' '^\| matmul f64 .*agrees with the host' \
  '^\| syrk f32 .*agrees with the host' '^\| herk c64 .*agrees with the host' \
  '^\| matmul .* by q8_0.*agrees with the host' '^\| scan f16 .*agrees with the host' \
  '^\| sort u32 pairs .*agrees with the host' '^\| topk f32 .*agrees with the host' \
  '^\| copy f32 .* [2-9] agree \|' '^\| compact f32:1024 .* [2-9] agree \|'
! grep -E '[0-9] (ns|us|µs|ms|GB/s|TFLOP/s|G keys/s)' output || fail "gpusim's times are shown"
[[ $(cd "first run" && echo .[!.]* *) == '.[!.]* bench.csv fit.txt report.md table.aqt times.csv' ]] ||
  fail "the folder holds other files"
expect_run 0 cat "first run/times.csv" "first run/fit.txt"
expect_lines '"copy f32:.*,general,[0-9]+$' '"compact f32:1024 .*,lookback' 'gpusim sm_90'
cp "first run/bench.csv" first.csv
expect_run 0 env ACCY_TABLE="first run/table.aqt" "${run[@]}" --output "first run" 'bench copy'
expect_lines '^\| copy f32 .*\(table\)'
# That run has replaced its own rows, and no others.
expect_run 1 diff first.csv "first run/bench.csv"
expect_lines '^< gpu-bench,copy f32 .*gpusim.*\(model\)' '^> gpu-bench,copy f32 .*\(table\)'
! grep '^[<>]' output | grep -v '^. gpu-bench,copy f32 ' || fail "other rows have changed"

expect_run 1 "${run[@]}" 'racecheck gather' 'bench copy'
expect_lines '^a race' '^\| sanitizer racecheck gather \| FAILED' '^\| bench \| 1 of 1 ran \|'
expect_run 0 env UNSUPPORTED=1 "${run[@]}" 'racecheck gather'
expect_lines '^\| sanitizer \| skipped'

# Out of time in the stand-in, or on a busy machine even before it.
expect_run 1 "${run[@]}" --seconds 3 'synccheck gather'
expect_lines '^\| sanitizer.* \| OUT OF TIME'

# What came before the stage that hangs is there while it hangs, and after a kill.
"${run[@]}" --output killed 'times copy' 'synccheck gather' >output &
until grep -qs '^## sanitizer' killed/report.md; do
  kill -0 $! || fail "the run ended by itself"
  sleep 0.1
done
[[ -s killed/times.csv && -s killed/table.aqt && -s killed/fit.txt ]] || fail "results are held back"
kill $!
! wait $! || fail "an interrupted run passed"
expect_run 0 cat killed/report.md
expect_lines '^\| copy f32 .* agree' '^\| run \| INTERRUPTED'

# A rehearsal takes its peers from this folder. See faulty_peer.cpp for what this one does.
mkdir -p "$kit/peers/gpusim-cuda13" toolkit/lib
touch toolkit/lib/libcublasLt.so.{12,13}
export CUDA_HOME=toolkit
cp "$faulty_peer" "$kit/peers/gpusim-cuda13/cublas.so"
cp "$faulty_peer" "$kit/peers/gpusim-cuda13/cub.so"
expect_run 1 "${run[@]}" 'bench f64' 'bench scan f16 2^20' 'bench topk 64x50257'
expect_lines '^\| matmul f64.*FAILED: 2880 differ' '^\| bench scan f16 2\^20 \| FAILED with status 9' \
  '^\| topk .*FAILED: [0-9]+ differ'
expect_run 1 "${run[@]}" 'bench pairs 2^16'
expect_lines '^\| sort .*agrees with the host.*FAILED to start: no runtime' '^1 not passed'
# With a driver that is newer than the toolkit, the plugin is the one for the cuBLAS at hand.
expect_run 1 env GPUSIM_DRIVER_VERSION=14000 "${run[@]}" 'bench f64'
expect_lines '^\| matmul f64.*FAILED: 2880 differ'

# A driver takes no cuBLAS of a later CUDA.
for major in 12 13; do
  expect_run 0 "$kit/peers/find-cublas.sh" "$major"
  expect_lines "^toolkit/lib/libcublasLt.so.$major$"
done

if [[ -n ${ACCY_TEST_FULL:-} ]]; then
  PATH=$build/venv/bin:$PATH
  expect_run 0 "$kit/python/build.sh" package
  expect_run 0 env PYTHONPATH=package python3 -c 'import accy; print(accy.__version__, accy.stats())'
  expect_lines '^kit .*compiled'
  expect_run 0 "${run[@]}" 'saturate syrk' 'times syrk bf16 4096x4096'
  expect_lines '^passed +triangular_wgmma' '^\| syrk bf16 .* agree \|.*\|.*\|'
fi

expect_run 2 "${run[@]}" 'bench nothing'
expect_lines 'no item matches'
expect_run 1 env GPUSIM_DEVICES=0 "${run[@]}"
expect_lines '^No GPU can be used'
expect_run 1 "$sources/make.sh" --built "$build" --arch none --output tools
expect_lines 'is not a kit'
