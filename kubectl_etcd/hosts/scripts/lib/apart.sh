# `apart SCRIPT [WORD...]` sees a host that has not joined, and what it writes there goes with it.
# Variables: none
. lib/no-proxy.sh
apart() {
  script=$1; shift; mkdir -p /etc/kubernetes
  unshare -m sh -euc "mount -t tmpfs -o mode=700 tmpfs /etc/kubernetes; $script" sh "$@"
}
