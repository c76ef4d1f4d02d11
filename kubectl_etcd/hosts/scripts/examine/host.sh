# Reports all that guards ask of a host, and changes nothing. $authorities, $traces and $paths have
# a path on each line. This runs on every host before every step, so it starts few processes.
# Variables: peer, ask_version, data_dir, authorities, traces, paths
. lib/processes.sh
. lib/report.sh
source_for() { ip route get "$1" 2>/dev/null | sed -n 's/.* src \([^ ]*\).*/\1/p'; }
command -v ip >/dev/null || fail "the ip command is missing"
read -r id </etc/machine-id || true; say machine-id "${id:-}"
read -r name </proc/sys/kernel/hostname; say hostname "$name"
addresses | each address
for file in /sys/class/net/*; do say interface "${file##*/}"; done
say peer-facing "$(source_for "$peer")"
say default "$(source_for "$(ip route show default | awk '$2 == "via" {print $3; exit}')")"
[ -z "$ask_version" ] || say kubeadm "$(kubeadm version -o short 2>/dev/null)"
[ ! -d /run/systemd/system ] || say systemd yes
systemctl is-active kubectl-etcd-job kubectl-etcd-safety-net 2>/dev/null | each unit
is_gone etcd || say etcd yes
for file in /etc/kubernetes/manifests/* /var/lib/kubectl-etcd/addons/* \
  /var/lib/kubectl-etcd/parked/*; do
  case ${file##*/} in
    etcd.yaml|kube-apiserver.yaml|kube-controller-manager.yaml|kube-scheduler.yaml) continue ;;
  esac
  [ ! -f "$file" ] || say addon "$(head -c 262144 "$file" | base64 -w0) $file"
done
(cd /etc/kubernetes && grep -so 'server: *https[^ ]*' \
  admin.conf super-admin.conf kubelet.conf controller-manager.conf scheduler.conf) 2>/dev/null |
  each kubeconfig
grep -sho 'unix://[^ "]*' /var/lib/kubelet/instance-config.yaml /var/lib/kubelet/kubeadm-flags.env |
  each cri-socket
for file in /etc/kubernetes/manifests/etcd.yaml /var/lib/kubectl-etcd/parked/etcd.yaml; do
  [ ! -f "$file" ] || say etcd-manifest "$(base64 -w0 "$file")"
done
say free "$(free_at /var/lib/kubectl-etcd/snapshots)"; say data-free "$(free_at "$data_dir")"
for folder in "$data_dir"/kubectl-etcd/before-*; do [ ! -d "$folder" ] || say old "$folder"; done
for file in /var/lib/kubectl-etcd/snapshots/*.db; do
  [ ! -f "$file" ] || say snapshot "${file##*/}"
done
for file in /var/lib/kubectl-etcd/settings/*.tar; do
  [ ! -f "$file" ] || say settings "${file##*/}"
done

set -f; IFS='
'
for file in $authorities; do [ ! -f "$file" ] || say ca "$(base64 -w0 "$file")"; done
for path in $traces; do [ ! -e "$path" ] || say leftover "$path"; done
set --
for path in $paths; do
  found=$path
  if [ -d "$path" ]; then
    found=$(find -L "$path" \( -type s -o -type f \) 2>/dev/null | head -n 501)
    # shellcheck disable=SC2086 # a word for each line
    [ "$(set -- $found; echo $#)" -le 500 ] || found=$path
  fi
  # shellcheck disable=SC2086 # a word for each line
  [ ! -e "$path" ] || set -- "$@" $found
done
[ $# = 0 ] || find -L "$@" -maxdepth 0 \( -type f -size -4097k -exec sha256sum {} + \) \
  -o -exec printf 'uncopyable  %s\n' {} + | each file
say clock "$(date +%s)"
