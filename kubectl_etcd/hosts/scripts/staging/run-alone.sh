# Runs etcd on the copy for at most $1 seconds, and saves a snapshot. Runs without the prelude, in a
# network of its own, where it meets no old peer and no client. A negative quota is none: a small
# one could refuse the log's last writes, and etcd maps all of a large one into memory.
# Variables: none
ip link set lo up; export PATH=/var/lib/kubectl-etcd/tools:"$PATH"
timeout "$1" etcd --data-dir=copy --force-new-cluster --quota-backend-bytes=-1 >log 2>&1 &
# shellcheck disable=SC2064 # it is this process that is meant
trap "kill $! 2>/dev/null || true; wait" EXIT
until etcdctl --dial-timeout=0.5s --command-timeout=2s member list >/dev/null 2>&1; do
  kill -0 $! 2>/dev/null || {
    echo "etcd does not start on a copy of the data:" \
      "$(grep -m1 -E '"level":"(fatal|panic)"|^panic' log || tail -n 1 log)" | cut -c1-600 >&2
    exit 1
  }
  sleep 0.2
done
etcdctl --command-timeout="$1s" snapshot save snapshot.db >/dev/null
