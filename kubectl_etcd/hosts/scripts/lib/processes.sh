# Finds the control plane's processes, and waits. A workload may run an etcd or an API server too,
# but not in the host's network.
# Variables: none
pids_of() {
  # shellcheck disable=SC2013 # these paths have no spaces
  for comm in $(grep -lxF "$(printf %.15s "$1")" /proc/[0-9]*/comm 2>/dev/null); do
    pid=${comm#/proc/}; pid=${pid%/comm}
    if [ "/proc/$pid/ns/net" -ef /proc/1/ns/net ]; then echo "$pid"; fi
  done
}
is_gone() { [ -z "$(pids_of "$1")" ]; }
within() {
  end=$(($(date +%s) + $1)); shift
  until "$@"; do [ "$(date +%s)" -le "$end" ] || return 1; sleep 0.1; done
}
