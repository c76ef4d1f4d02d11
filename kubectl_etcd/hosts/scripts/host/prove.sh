# Comes before each script on a host that was examined, and fails on any other machine.
# Variables: proven_id, proven_address
# shellcheck disable=SC2015 # either test may fail it
[ "$(cat /etc/machine-id)" = "$proven_id" ] && addresses | grep -qxF -e "$proven_address" ||
  fail "it is no longer the machine that was examined"
