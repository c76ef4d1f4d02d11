# Reports which machine this is, its manifests and its kubeconfigs' servers.
# Variables: none
. lib/processes.sh
. lib/report.sh
read -r id </etc/machine-id || true; say machine-id "${id:-}"
read -r name </proc/sys/kernel/hostname; say hostname "$name"
say boot-id "$(cat /proc/sys/kernel/random/boot_id)"
addresses | each address
(cd /etc/kubernetes && grep -sho 'server: *https[^ ]*' \
  admin.conf super-admin.conf kubelet.conf controller-manager.conf scheduler.conf) 2>/dev/null |
  each server
for file in /etc/kubernetes/manifests/*; do
  case ${file##*/} in
    etcd.yaml|kube-apiserver.yaml|kube-controller-manager.yaml|kube-scheduler.yaml) continue ;;
  esac
  [ ! -f "$file" ] || say other "$(head -c 262144 "$file" | base64 -w0) $file"
done
for file in /etc/kubernetes/manifests/kube-apiserver.yaml \
  /var/lib/kubectl-etcd/parked/kube-apiserver.yaml; do
  [ ! -f "$file" ] || say api-server "$(head -c 262144 "$file" | base64 -w0)"
done
. lib/find-etcd.sh
