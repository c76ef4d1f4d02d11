# Puts parked manifests back, and gives the kubelet its own server again. Also a safety net.
# Variables: none
. lib/set-server.sh
for file in /var/lib/kubectl-etcd/parked/*; do
  [ ! -e "$file" ] || mv "$file" /etc/kubernetes/manifests/
done
if [ -f /var/lib/kubectl-etcd/parked/.kubelet-server ]; then
  set_server /etc/kubernetes/kubelet.conf "$(cat /var/lib/kubectl-etcd/parked/.kubelet-server)"
  systemd-run --quiet --collect /bin/sh -c 'sleep 1; systemctl restart kubelet'
fi
[ ! -d /var/lib/kubectl-etcd/parked ] || systemctl start kubelet
rm -rf /var/lib/kubectl-etcd/parked
