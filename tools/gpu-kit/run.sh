#!/usr/bin/env bash
# Tests and measures accy on this machine's first GPU, and writes one report.
set -euo pipefail

usage() {
  cat <<'END'
usage: run.sh [--report FILE] [--seconds N] [--tune FILE] [--list] [FILTER...]

  --report FILE  where the report goes (report.md)
  --seconds N    the limit on the whole run (300, or 1800 with --tune)
  --tune FILE    tune each benchmark before it is measured, and write the winners to this table
  --list         print the names of the items that would run
  FILTER         an item runs if its name has every word of one filter, as in
                 run.sh selftest 'bench matmul bf16'
END
}

die() {
  echo "run.sh: $*" >&2
  exit 2
}

kit=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
bench=$kit/bin/gpu-bench
report=report.md seconds="" table="" only_list=false filters=()
while (($# > 0)); do
  case $1 in
    --report) report=${2:-} && shift ;;
    --seconds) seconds=${2:-} && shift ;;
    --tune) table=${2:-} && shift ;;
    --list) only_list=true ;;
    -h | --help) usage && exit ;;
    -*) die "unknown option $1; see --help" ;;
    *) filters+=("${1,,}") ;;
  esac
  shift || die "the last option needs a value"
done
if [[ -n $table ]]; then
  [[ -w $(dirname "$table") && ! -d $table ]] || die "cannot write the table"
  [[ ${ACCY_CACHE_DIR:-} != off ]] || die "--tune needs a cache, and ACCY_CACHE_DIR is off"
  export ACCY_TUNE=blocking
  seconds=${seconds:-1800}
fi
seconds=${seconds:-300}
[[ $seconds =~ ^[1-9][0-9]{0,5}$ ]] || die "--seconds takes a positive number, not '$seconds'"

sanitizers=(memcheck racecheck initcheck synccheck)
# The percentage of the limit by which each stage ends, so that what one leaves goes to the next.
stages=(selftest:28 saturate:34 memcheck:41 racecheck:48 initcheck:53 synccheck:58
  'bench copy:60' 'bench matmul:69' 'bench wgmma:75' 'bench syrk:79' 'bench scan:85'
  'bench sort:92' 'bench topk:94' host:98)

all_items() {
  local families group seed tool
  mapfile -t families < <("$bench" families)
  # Hopper's kernels run apart, so that one that hangs or faults takes no others with it.
  for group in "${families[@]}" 'matmul wgmma' 'syrk wgmma'; do
    for seed in 1 2 3; do echo "selftest $group seed $seed"; done
    for tool in "${sanitizers[@]}"; do echo "$tool $group"; done
  done
  "$bench" list
}

wanted() {
  local filter word words
  ((${#filters[@]} > 0)) || return 0
  for filter in "${filters[@]}"; do
    read -ra words <<<"$filter"
    for word in "${words[@]}"; do
      [[ " $1 " == *" $word "* ]] || continue 2
    done
    return 0
  done
  return 1
}

names=$(all_items) || die "$bench does not run on this machine"
items=()
while read -r name; do
  if wanted "$name"; then items+=("$name"); fi
done <<<"$names"
((${#items[@]} > 0)) || die "no item matches the filter; see --list"
if $only_list; then
  printf '%s\n' "${items[@]}"
  exit
fi

: >"$report" || die "cannot write the report"
work=$(mktemp -d)
trap 'jobs -p | xargs -r kill 2>/dev/null; rm -rf "$work"' EXIT
mkdir "$work/logs" "$work/peers"
export ACCY_CACHE_DIR=${ACCY_CACHE_DIR:-$work/cache}
PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin

say() { printf '%s\n' "$@" | tee -a "$report"; }
say_verbatim() { say '```' "$(cat)" '```' ''; }

summary=() failures=0
note() { summary+=("| $1 | $2 |"); }
note_failure() {
  note "$@"
  failures=$((failures + 1))
}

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

# note_status NAME STATUS [REMARK]
note_status() {
  case $2 in
    0) note "$1" "passed${3:-}" ;;
    124 | 137) note_failure "$1" "OUT OF TIME" ;;
    *) note_failure "$1" "FAILED with status $2" ;;
  esac
}

# Takes the plugins made for this GPU, and starts compiling any others while the tests run.
start_peers() {
  local peer cublas
  if cublas=$("$kit/peers/find-cublas.sh" 2>"$work/peers/cublas.log"); then
    cublas_folder=$(dirname "$cublas")
  fi
  for peer in cub cublas; do
    if [[ $peer == cublas && -z $cublas_folder ]]; then
      continue
    elif [[ -f $kit/peers/$architecture/$peer.so ]]; then
      cp "$kit/peers/$architecture/$peer.so" "$work/peers"
    else
      start "$seconds" "$kit/peers/build.sh" "$peer" "$architecture" "$work/peers/$peer.so" \
        >"$work/peers/$peer.log" 2>&1
      compilers+=($!)
    fi
  done
}

# start_test DEADLINE ITEM [WRAPPER...]
start_test() {
  local deadline=$1 item=$2 stage family seed=1 kernels=(--without wgmma) pass_over=12 repeats=20
  shift 2
  read -r stage family _ <<<"$item"
  if [[ $stage == saturate ]]; then
    start "$deadline" "$bench" test "$item"
    return
  fi
  [[ $item != *wgmma* ]] || kernels=(--kernel wgmma)
  [[ $item != *seed* ]] || seed=${item##* }
  [[ $stage == selftest ]] || repeats=1
  if $rehearsal; then pass_over=1 repeats=1; fi
  start "$deadline" "$@" "$kit/bin/accy" selftest --device cuda --family "$family" "${kernels[@]}" \
    --runs 1 --seed "$seed" --pass-over "$pass_over" --repeats "$repeats" --trace
}

# say_test_log FILE STATUS: the calls matter only beside a fault, or to name the one that hung.
say_test_log() {
  if (($2 == 0)); then sed '/^running /d' "$1"; else cat "$1"; fi | say_verbatim
}

# run_tests STAGE DEADLINE ITEM...: compiling takes most of their time, so they run side by side.
run_tests() {
  local stage=$1 deadline=$2 item status skipped wrapper=() started=()
  shift 2
  if [[ $stage == *check ]]; then
    wrapper=(compute-sanitizer --tool "$stage" --error-exitcode 1 --print-limit 10)
    if ! command -v compute-sanitizer >/dev/null; then
      note "$stage" "skipped: compute-sanitizer is missing"
      return
    fi
    limited "$deadline" "${wrapper[@]}" "$bench" device >"$work/probe" 2>&1 && status=0 || status=$?
    if ((status != 0)); then
      say_verbatim <"$work/probe"
      if grep -qi 'not supported' "$work/probe"; then
        note "$stage" "skipped: compute-sanitizer does not support this device"
      else
        note_status "$stage" "$status"
      fi
      return
    fi
  fi
  for item in "$@"; do
    start_test "$deadline" "$item" "${wrapper[@]}" >"$work/logs/$item" 2>&1
    started+=($!)
  done
  for item in "$@"; do
    wait "${started[0]}" && status=0 || status=$?
    started=("${started[@]:1}")
    say "### $item" ''
    say_test_log "$work/logs/$item" "$status"
    skipped=$(sed -n 's/.* failed, \([1-9][0-9]* skipped\)$/; \1/p' "$work/logs/$item")
    note_status "$item" "$status" "$skipped"
  done
}

# run_benchmarks STAGE DEADLINE ITEM...
run_benchmarks() {
  local stage=$1 deadline=$2 log=$work/logs/$1 status count remark=""
  shift 2
  # The copy needs no plugin. The others wait for theirs while that leaves them time to run.
  while [[ $stage != "bench copy" ]] && ((SECONDS < deadline - 10)) &&
    kill -0 "${compilers[@]}" 2>/dev/null; do
    sleep 0.5
  done
  LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}${cublas_folder:-$work/peers} \
    limited "$deadline" "$bench" run "$work/peers" "$@" >"$log" 2>&1 && status=0 || status=$?
  say "$(cat "$log")" ''
  if count=$(grep -c 'skipped: ' "$log"); then remark="; accy or its peer skipped in $count of $#"; fi
  if count=$(grep -c 'NOT CHECKED' "$log"); then remark+="; $count NOT CHECKED"; fi
  note_status "$stage" "$status" "$remark"
}

check_cubins() {
  local counts
  counts=$(cat "$work"/logs/* 2>/dev/null | sed -n 's/.*ptx_fallbacks: \([0-9]*\).*/\1/p') || true
  if $rehearsal; then
    note cubins "skipped: gpusim loads only PTX"
  elif [[ -z $counts ]]; then
    note cubins "skipped: no run reported its count"
  elif grep -qv '^0$' <<<"$counts"; then
    note_failure cubins "FAILED: the driver declined a cubin, and took the PTX"
  else
    note cubins "passed: ptx_fallbacks is 0"
  fi
}

# It holds what was tuned so far, also after a stage that ran out of time.
write_table() {
  local status=0
  say "## The tuned table" ''
  { "$kit/bin/accy" table export -o "$table" && "$kit/bin/accy" table show "$table"; } \
    >"$work/table" 2>&1 || status=$?
  say_verbatim <"$work/table"
  note_status table "$status"
}

say "# accy on a GPU" '' "$(cat "$kit/VERSION"), run on $(date -u '+%F %R') UTC" ''
{
  limited "$seconds" "$kit/bin/accy" devices --device cuda
  nvcc --version | tail -n 2
  limited "$seconds" nvidia-smi --query-gpu=name,driver_version,power.limit,clocks.max.sm,memory.used --format=csv
  env | grep -E '^ACCY_(TUNE|TABLE|PIN|DETERMINISTIC)'
} >"$work/machine" 2>&1 || true
say_verbatim <"$work/machine"
if ! device=$(limited "$seconds" "$bench" device 2>&1); then
  say "No GPU can be used: $device"
  exit 1
fi
read -r architecture model <<<"${device##*$'\n'}"

rehearsal=false cublas_folder="" compilers=()
if [[ $model == gpusim* ]]; then
  rehearsal=true
  say "This is a rehearsal on gpusim: problems are scaled down, and no time is shown." ''
elif printf '%s\n' "${items[@]}" | grep -E '^bench (matmul|wgmma|syrk|scan|sort|topk)' >/dev/null; then
  start_peers
fi

for entry in "${stages[@]}"; do
  stage=${entry%:*} chosen=()
  for item in "${items[@]}"; do
    [[ $item != "$stage "* ]] || chosen+=("$item")
  done
  ((${#chosen[@]} > 0)) || continue
  say "## $stage" ''
  case $stage in
    bench* | host) runner=run_benchmarks ;;
    *) runner=run_tests ;;
  esac
  "$runner" "$stage" $((seconds * ${entry#*:} / 100)) "${chosen[@]}"
done

for log in "$work"/peers/*.log; do
  [[ -s $log ]] || continue
  say "## The peer $(basename "$log" .log)" ''
  say_verbatim <"$log"
done
check_cubins
[[ -z $table ]] || write_table
say "## Summary" '' '| item | result |' '| --- | --- |' "${summary[@]}" '' \
  "$failures not passed, in $SECONDS s."
((failures == 0))
