# Runs clang-tidy on a build's files. It spends most of its time on the standard headers, once for
# each run, so a run takes several files of one target.

files_per_run=8

# Prints a line for each run. Its files lie far apart, and so seldom share a private name.
deal_out() {
  local target files
  for target in ^src/ ^python/ ^tests/unit/ ^tests/emulator/ ^tests/fuzz/ \
    '^tests/conformance/.*_test' \
    '^tests/conformance/(?!.*(_test|_tool|main))'; do
    # Highway's files include themselves.
    mapfile -t files < <(printf '%s\n' "$@" | grep -P "$target" | xargs -r grep -L foreach_target)
    printf '%s\n' "${files[@]}" | awk -v runs=$(((${#files[@]} - 1) / files_per_run + 1)) \
      '{ run[NR % runs] = run[NR % runs] " " $0 } END { for (i in run) print run[i] }'
    mapfile -t files < <(printf '%s\n' "$@" | grep -vxFf <(printf '%s\n' "${files[@]}"))
    set -- "${files[@]}"
  done
  printf '%s\n' "$@"
}

# Files that fail together, if only for a shared name, are judged one by one.
tidy_together() {
  local tidy=(clang-tidy-22 -p "$build" --quiet) file status=0
  local together=(--checks="$checks,-bugprone-suspicious-include")
  for file in "${@:2}"; do together+=("--extra-arg=-include$PWD/$file"); done
  (($# > 1)) && "${tidy[@]}" "${together[@]}" "$1" &>/dev/null && return
  for file; do "${tidy[@]}" --checks="$checks" "$file" || status=1; done
  return "$status"
}
