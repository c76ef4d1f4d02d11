# Prints why TCP does not connect, for each `ADDRESS PORT` where it does not.
# Variables: places, limit
command -v bash >/dev/null || fail "bash is missing"
set -f
# shellcheck disable=SC2086 # addresses and ports in turn
set -- $places
while [ $# -gt 0 ]; do
  # shellcheck disable=SC2016 # bash expands them
  (said=$(timeout "$limit" bash -c ': <>"/dev/tcp/$0/$1"' "$1" "$2" 2>&1) ||
    echo "$1 $2 $(printf %s "${said:-no answer}" | head -n 1 | sed 's/.*: //')") &
  shift 2
done
wait
