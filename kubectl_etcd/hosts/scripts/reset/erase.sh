# A job: erases a host whose member is gone. With no $data_dir, a member under systemd runs on.
# $aside names a folder that keeps etcd's data.
# Variables: pki, data_dir, cri_socket, keep_addons, aside, node, server
. lib/processes.sh
. lib/transient-units.sh
# A pod dies with the reset, so the job tells the Node how it ended.
if [ -n "$node" ]; then
  (umask 077; cp /etc/kubernetes/admin.conf job.input) || true
  trap 'code=$?; kubectl --kubeconfig=job.input --server="$server" --cache-dir=/dev/null \
    --request-timeout=20s annotate --overwrite node "$node" \
    kubectl-etcd/reset-exit-code=$code || true
    [ $code != 0 ] || rm -rf /run/kubectl-etcd; exit $code' EXIT
  sleep 1
fi

drop_safety_net
if [ -n "$keep_addons" ]; then
  for file in /etc/kubernetes/manifests/* /var/lib/kubectl-etcd/parked/*; do
    case ${file##*/} in
      etcd.yaml|kube-apiserver.yaml|kube-controller-manager.yaml|kube-scheduler.yaml) continue ;;
    esac
    [ -f "$file" ] || continue
    ! grep -qE '^ +tier: control-plane' "$file" || continue
    mkdir -p /var/lib/kubectl-etcd/addons; mv "$file" /var/lib/kubectl-etcd/addons/
  done
fi
# kubeadm is never trusted with the member: it would erase the data even if the removal failed.
# With no kubeconfig it also asks nothing of a cluster that no longer knows this node.
kubeadm reset --force --skip-phases=remove-etcd-member --kubeconfig=/nonexistent \
  --cert-dir="$pki" ${cri_socket:+--cri-socket="$cri_socket"}
if [ -n "$data_dir" ]; then
  within 30 is_gone etcd || fail "etcd still runs, so its data is left alone"
  if [ -n "$aside" ] && [ -d "$data_dir/member" ]; then
    umask 077; mkdir -p /var/lib/kubectl-etcd
    mv "$data_dir/member" "/var/lib/kubectl-etcd/$aside"
  fi
  rm -rf "$data_dir/member"
fi
rm -rf /var/lib/kubectl-etcd/parked
. lib/remove-carried.sh
rmdir /var/lib/kubectl-etcd 2>/dev/null || true
for file in /etc/kubernetes/kubelet.conf /etc/kubernetes/manifests/etcd.yaml "$pki/ca.key"; do
  [ ! -e "$file" ] || fail "kubeadm reset left $file behind"
done
