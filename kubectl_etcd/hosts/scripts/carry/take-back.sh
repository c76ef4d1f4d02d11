# Removes what a join copied here, and returns the static pods that it set aside.
# Variables: none
. lib/remove-carried.sh
for file in /var/lib/kubectl-etcd/addons/*; do
  [ ! -f "$file" ] || mv "$file" /etc/kubernetes/manifests/
done
rm -rf /var/lib/kubectl-etcd/addons
