# Reports how etcd is installed, the architecture, and whether there is a kubelet.
# Variables: none
. lib/report.sh
. lib/find-etcd.sh
say architecture "$(uname -m)"
! command -v kubelet >/dev/null || say kubelet yes
