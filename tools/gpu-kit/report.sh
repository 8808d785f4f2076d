# shellcheck shell=bash
# How run.sh writes its report. Each finding is added to the file as soon as it is known.
: "${report:?}"
summary=() failures=0 rehearsal=false

say() { printf '%s\n' "$@" | tee -a "$report"; }
say_verbatim() { say '```' "$(cat)" '```' ''; }

# note SUBJECT RESULT: a row of the summary.
note() { summary+=("| $1 | $2 |"); }
note_failure() {
  note "$@"
  failures=$((failures + 1))
}

skipped_status=77

# verdict STATUS
verdict() {
  case $1 in
    0) echo passed ;;
    "$skipped_status") echo skipped ;;
    124 | 137) echo "OUT OF TIME" ;;
    142) echo "HUNG" ;;
    *) echo "FAILED with status $1" ;;
  esac
}

# report_test ITEM STATUS LOG: the calls matter only beside a fault, or to name the one that hung.
report_test() {
  local skips
  say "### $1: $(verdict "$2")" ''
  if (($2 == 0)); then sed '/^running /d' "$3"; else cat "$3"; fi | say_verbatim
  skips=$(sed -n 's/.* failed, \([1-9][0-9]* skipped\)$/\1/p' "$3")
  case $2 in
    0) [[ -z $skips ]] || note "$1" "$skips" ;;
    "$skipped_status") note "$1" "skipped: $(tail -n 1 "$3")" ;;
    *) note_failure "$1" "$(verdict "$2")" ;;
  esac
}

# report_measurements STAGE COUNT LEFT LOG...: the spread goes on only as long as time allows.
report_measurements() {
  local stage=$1 count=$2 left=$3 mark rows text noter=note
  shift 3
  text="$((count - left)) of $count ran"
  for mark in FAILED 'NOT CHECKED' skipped; do
    rows=$(cat "$@" | grep -c "^|.*$mark") || continue
    text+="; $rows $mark"
    [[ $mark != FAILED ]] || noter=note_failure
  done
  if ((left > 0)) && [[ $stage != spread ]]; then
    text+="; OUT OF TIME" noter=note_failure
  fi
  "$noter" "$stage" "$text"
}

# report_peers LOG...: what was said in finding or compiling them.
report_peers() {
  local log
  for log in "$@"; do
    [[ -s $log ]] || continue
    say "### The peer $(basename "$log" .log)" ''
    say_verbatim <"$log"
  done
}

# report_cubins LOG...
report_cubins() {
  local counts
  counts=$(cat "$@" 2>/dev/null | sed -n 's/^ptx_fallbacks: //p') || true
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

summarize() {
  say "## Summary" '' '| item | result |' '| --- | --- |' "${summary[@]}" '' \
    "$failures not passed, in $SECONDS s." ''
}
