# Makes the API server's certificate anew, from kubeadm's configuration on standard input. kubeadm
# leaves a certificate that exists alone, so it works in an empty folder. The API server loads the
# new pair by itself, and keeps the old one for as long as the two files do not match.
# Variables: pki, staging, whole
. lib/put.sh
trap '' HUP PIPE TERM; umask 077
rm -rf "$staging"; mkdir "$staging"; trap 'rm -rf "$staging"' EXIT
put "$staging/config" 600 "$whole"; cp "$pki/ca.crt" "$pki/ca.key" "$staging"
kubeadm init phase certs apiserver --config "$staging/config" >&2
chmod 644 "$staging/apiserver.crt"; sync "$staging/apiserver.crt" "$staging/apiserver.key"
mv "$staging/apiserver.crt" "$staging/apiserver.key" "$pki"
