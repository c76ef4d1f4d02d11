# Gives the API server the manifest on standard input. The new server waits for the old, which waits
# for watches unless it gets a second signal.
# Variables: whole, port
. lib/processes.sh
. lib/put.sh
if [ "$(fingerprint </etc/kubernetes/manifests/kube-apiserver.yaml)" = "${whole#* }" ]; then
  cat >/dev/null; exit
fi
old=$(pids_of kube-apiserver); put /etc/kubernetes/manifests/kube-apiserver.yaml 600 "$whole"
has_closed() { ! ss -Hltnp "sport = :$port" | grep -qF "pid=$old,"; }
# shellcheck disable=SC2086 # a word for each process
has_ended() { ! kill -0 $old 2>/dev/null; }
# shellcheck disable=SC2086 # a word for each process
[ -z "$old" ] || ! within 30 has_closed || within 1 has_ended || kill -TERM $old || true
