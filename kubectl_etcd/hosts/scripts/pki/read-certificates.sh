# Prints each certificate of the PKI folder and of the kubeconfigs, with its path.
# Variables: pki
for file in "$pki"/*.crt "$pki"/etcd/*.crt; do
  [ ! -f "$file" ] || echo "$(base64 <"$file" | tr -d '\n') $file"
done
for name in admin.conf super-admin.conf kubelet.conf controller-manager.conf scheduler.conf; do
  file=/etc/kubernetes/$name
  [ ! -f "$file" ] || sed -n "s,^ *client-certificate-data: *\([^ ]*\).*,\1 $file,p" "$file"
done
