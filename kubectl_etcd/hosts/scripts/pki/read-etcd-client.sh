# Prints etcd's client credentials, the cluster's CA, and etcd's URLs. With no $key that it can
# read, it asks the host's own files, which know where the keys are even when the API is gone.
# Variables: ca, cert, key
flag() {
  cat "/etc/kubernetes/manifests/$1.yaml" "/var/lib/kubectl-etcd/parked/$1.yaml" 2>/dev/null |
    sed -n "s/.*- --$2=//p" | head -n 1
}
variable() {
  cat /etc/etcd.env /etc/etcd.env.parked 2>/dev/null | sed -n "s/^$1=//p" | tr -d '"'
}
if [ -r "$key" ]; then :
elif [ -f /etc/etcd.env ] || [ -f /etc/etcd.env.parked ]; then
  ca=$(variable ETCD_TRUSTED_CA_FILE) cert=$(variable ETCDCTL_CERT) key=$(variable ETCDCTL_KEY)
  cert=${cert:-$(variable ETCD_CERT_FILE)} key=${key:-$(variable ETCD_KEY_FILE)}
elif ca=$(flag etcd trusted-ca-file); [ -z "$ca" ] && [ -n "$(flag kube-apiserver etcd-cafile)" ]
then
  ca=$(flag kube-apiserver etcd-cafile) cert=$(flag kube-apiserver etcd-certfile)
  key=$(flag kube-apiserver etcd-keyfile)
else
  ca=${ca:-/etc/kubernetes/pki/etcd/ca.crt}
  cert=${ca%/*}/healthcheck-client.crt key=${ca%/*}/healthcheck-client.key
fi
for file in "$ca" "$cert" "$key"; do
  [ -r "$file" ] || fail "$file is missing"
  echo "$file $(base64 <"$file" | tr -d '\n')"
done
echo "- $(base64 2>/dev/null <"${ca%/*}/../ca.crt" | tr -d '\n')"
echo "$(flag etcd advertise-client-urls),$(variable ETCD_ADVERTISE_CLIENT_URLS)"
flag kube-apiserver etcd-servers
