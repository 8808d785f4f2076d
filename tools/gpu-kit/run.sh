#!/usr/bin/env bash
# Tests and measures accy on this machine's first GPU, and writes what it finds as it goes.
set -euo pipefail

usage() {
  cat <<'END'
usage: run.sh [--output FOLDER] [--seconds N] [--list] [FILTER...]

  --output FOLDER  gains report.md, bench.csv, times.csv, table.aqt and fit.txt (results)
  --seconds N      the limit on the whole run (530)
  --list           print the names of the items that would run
  FILTER           an item runs if its name has every word of one filter, as in
                   run.sh selftest 'bench matmul bf16'
END
}

die() {
  echo "run.sh: $*" >&2
  exit 2
}

kit=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
tests=$kit/bin/gpu-tests bench=$kit/bin/accy_bench
output=results seconds=530 only_list=false filters=()
while (($# > 0)); do
  case $1 in
    --output) output=${2:-} && shift ;;
    --seconds) seconds=${2:-} && shift ;;
    --list) only_list=true ;;
    -h | --help) usage && exit ;;
    -*) die "unknown option $1; see --help" ;;
    *) filters+=("${1,,}") ;;
  esac
  shift || die "the last option needs a value"
done
[[ $seconds =~ ^[1-9][0-9]{0,5}$ ]] || die "--seconds takes a positive number, not '$seconds'"

# An item's first word is its stage. Those that run share the time in these proportions, and what
# one leaves goes to the next. The last share is for the fit and the summary.
stages=(selftest embedding bench host times sanitizer spread)
declare -A shares=([selftest]=20 [embedding]=7 [bench]=13 [host]=1 [times]=12 [sanitizer]=37 [spread]=8)
closing_share=2

wanted() {
  local filter word words
  ((${#filters[@]} > 0)) || return 0
  for filter in "${filters[@]}"; do
    read -ra words <<<"$filter"
    for word in "${words[@]}"; do
      [[ " ${1,,} " == *" $word "* ]] || continue 2
    done
    return 0
  done
  return 1
}

# A stage of measurements is the benchmark's group of that name, after "gpu-".
names=$(echo "selftest pytorch" && "$tests" list &&
  "$bench" --list gpu-{bench,host,times,spread} | sed 's/^gpu-//') ||
  die "the kit's programs do not run on this machine"
items=()
while read -r name; do
  if wanted "$name"; then items+=("$name"); fi
done <<<"$names"
((${#items[@]} > 0)) || die "no item matches the filter; see --list"

# items_of STAGE...
items_of() {
  local stage item
  for stage in "$@"; do
    for item in "${items[@]}"; do
      [[ $item != "$stage "* ]] || echo "$item"
    done
  done
}

if $only_list; then
  items_of "${stages[@]}"
  exit
fi

[[ $output == /* ]] || output=./$output
report=$output/report.md
{ mkdir -p "$output" && : >>"$report"; } || die "cannot write to the folder $output"
work=$(mktemp -d)
trap 'jobs -p | xargs -r kill 2>/dev/null || true; rm -rf "$work"' EXIT
mkdir "$work/logs" "$work/lib"
export ACCY_CACHE_DIR=${ACCY_CACHE_DIR:-$work/cache} ACCY_BENCH_PEERS=$work
PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
cores=$(nproc)

# shellcheck source=tools/gpu-kit/report.sh
source "$kit/report.sh"
trap 'note_failure run "INTERRUPTED"; summarize; exit 1' INT TERM HUP

# start DEADLINE COMMAND...: a job that is stopped at that second of the run, with status 124 or 137.
start() {
  local left=$(($1 - SECONDS))
  if ((left > 0)); then
    timeout --kill-after=2 "$left" "${@:2}" &
  else
    exit 124 &
  fi
}

# limited DEADLINE COMMAND...: waits for it, in a way that an interrupt can end.
limited() {
  start "$@"
  wait $!
}

# Takes the plugins made for this GPU and driver, and starts compiling any others.
start_peers() {
  local peer cublas plugin
  local -A majors=([cub]=$cuda [cublas]=$cuda)
  if cublas=$("$kit/peers/find-cublas.sh" "$cuda" 2>"$work/lib/cublas.log"); then
    # Not for the whole run, as PyTorch must find its own.
    with_cublas=(env "LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$(dirname "$cublas")")
    # A toolkit is often older than the driver, and a plugin loads only the cuBLAS it was made for.
    majors[cublas]=${cublas##*.}
  fi
  for peer in cub cublas; do
    plugin=$kit/peers/$architecture-cuda${majors[$peer]}/$peer.so
    if [[ -f $plugin ]]; then
      cp "$plugin" "$work/lib"
    elif ! $rehearsal; then
      start "$seconds" "$kit/peers/build.sh" "$peer" "$architecture" "$work/lib/$peer.so" \
        >>"$work/lib/$peer.log" 2>&1
      compilers+=($!)
    fi
  done
}

# The measurements' kernels compile on the cores that the tests leave idle.
start_compiling() {
  local measurements
  mapfile -t measurements < <(items_of bench host times spread)
  ((${#measurements[@]} > 0)) || return 0
  start "$seconds" nice "$bench" --compile "${measurements[@]/#/gpu-}" >/dev/null 2>&1
  compilers+=($!)
}

sanitizer=(compute-sanitizer --error-exitcode 1 --print-limit 10 --report-api-errors no --tool)

# start_test DEADLINE ITEM
start_test() {
  local tool
  case $2 in
    "selftest pytorch") start "$1" "$kit/python/check.sh" "$work/python" ;;
    sanitizer*)
      read -r _ tool _ <<<"$2"
      start "$1" "${sanitizer[@]}" "$tool" "$tests" test "$2"
      ;;
    *) start "$1" "${with_cublas[@]}" "$tests" test "$2" ;;
  esac
}

# run_tests STAGE DEADLINE ITEM...: compiling takes most of their time, so each core runs one.
run_tests() {
  local stage=$1 deadline=$2 job status passed=0
  local -A running=()
  shift 2
  local count=$#
  while (($# + ${#running[@]} > 0)); do
    while (($# > 0 && ${#running[@]} < cores)); do
      start_test "$deadline" "$1" >"$work/logs/$1" 2>&1
      running[$!]=$1
      shift
    done
    sleep 0.05
    for job in "${!running[@]}"; do
      ! kill -0 "$job" 2>/dev/null || continue
      wait "$job" && status=0 || status=$?
      report_test "${running[$job]}" "$status" "$work/logs/${running[$job]}"
      ((status != 0)) || passed=$((passed + 1))
      unset "running[$job]"
    done
  done
  note "$stage" "$passed of $count passed"
}

# run_sanitizers STAGE DEADLINE ITEM...
run_sanitizers() {
  local status=0
  if ! command -v compute-sanitizer >/dev/null; then
    note "$1" "skipped: compute-sanitizer is missing"
    return
  fi
  limited "$2" "${sanitizer[@]}" memcheck "$tests" device >"$work/probe" 2>&1 || status=$?
  if ((status == 0)); then
    run_tests "$@"
    return
  fi
  say_verbatim <"$work/probe"
  if grep -qi 'not supported' "$work/probe"; then
    note "$1" "skipped: compute-sanitizer does not support this device"
  else
    note_failure "$1" "$(verdict "$status")"
  fi
}

# run_measurements STAGE DEADLINE ITEM...: one process has the GPU to itself. If a measurement ends
# it, another goes on with the next.
run_measurements() {
  local stage=$1 deadline=$2 patience=$(((SECONDS + $2) / 2)) log job status rows tries=0
  shift 2
  local count=$#
  while ((SECONDS < patience)) && kill -0 "${compilers[@]}" 2>/dev/null; do sleep 0.1; done
  while (($# > 0)); do
    log=$work/logs/$stage.$((tries += 1))
    start "$deadline" "${with_cublas[@]}" "$bench" --csv "$output/bench.csv" "${@/#/gpu-}" >"$log" 2>&1
    job=$!
    tail -n +1 -f -s 0.05 --pid="$job" "$log" | tee -a "$report" &
    wait $!
    wait "$job" && status=0 || status=$?
    say ''
    rows=$(grep -cvE '^([^|]|$|\| (problem|---) \|)' "$log") || true
    shift "$((rows < $# ? rows : $#))"
    case $status in 0 | 1 | 124 | 137) break ;; esac
    note_failure "${1:-$stage}" "$(verdict "$status")"
    shift || true
  done
  report_measurements "$stage" "$count" $# "$work/logs/$stage".*
}

# The file is replaced only by a whole one.
fit_model() {
  [[ -s $output/times.csv ]] || return 0
  limited "$seconds" "$kit/bin/accy" fit "$output/times.csv" >"$work/fit" 2>&1 || return
  cp "$work/fit" "$output/fit.txt"
}

say "# accy on a GPU" '' "$(cat "$kit/VERSION"), run on $(date -u '+%F %R') UTC" ''
{
  limited "$seconds" "$kit/bin/accy" devices --device cuda
  nvcc --version | tail -n 2
  limited "$seconds" nvidia-smi --query-gpu=name,driver_version,power.limit,clocks.max.sm,memory.used --format=csv
  env | grep -E '^ACCY_(TUNE|TABLE|PIN|DETERMINISTIC)'
} >"$work/machine" 2>&1 || true
say_verbatim <"$work/machine"
if ! device=$(limited "$seconds" "$tests" device 2>&1); then
  say "No GPU can be used: $device"
  exit 1
fi
read -r architecture cuda model <<<"${device##*$'\n'}"

compilers=() with_cublas=()
if [[ $model == gpusim* ]]; then
  rehearsal=true architecture=gpusim
  say "This is a rehearsal on gpusim: problems are scaled down, and no time is shown." ''
fi
[[ -z $(items_of bench embedding) ]] || start_peers
start_compiling

all_shares=$closing_share spent_shares=0
for stage in "${stages[@]}"; do
  [[ -z $(items_of "$stage") ]] || all_shares=$((all_shares + shares[$stage]))
done
for stage in "${stages[@]}"; do
  mapfile -t chosen < <(items_of "$stage")
  ((${#chosen[@]} > 0)) || continue
  say "## $stage, from $SECONDS s" ''
  case $stage in
    selftest | embedding) runner=run_tests ;;
    sanitizer) runner=run_sanitizers ;;
    *) runner=run_measurements ;;
  esac
  spent_shares=$((spent_shares + shares[$stage]))
  "$runner" "$stage" $((seconds * spent_shares / all_shares)) "${chosen[@]}"
  [[ $stage != bench ]] || report_peers "$work"/lib/*.log
  if [[ $stage == times || $stage == spread ]]; then
    fit_model && status=0 || status=$?
    ((status == 0)) || { say_verbatim <"$work/fit" && note_failure "fit after $stage" "$(verdict "$status")"; }
  fi
done

report_cubins "$work"/logs/*
summarize
((failures == 0))
