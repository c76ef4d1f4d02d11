"""The certificates on a control-plane host."""

import base64
import json

import yaml

from kubectl_etcd.core.addresses import API_PORT, split
from kubectl_etcd.core.installation import Installation
from kubectl_etcd.core.members import Certificate
from kubectl_etcd.core.nodes import KUBERNETES_DIR, KubeadmConfig, Node
from kubectl_etcd.hosts.files import PUT, fingerprint
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kubeadm.paths import KUBECONFIGS
from kubectl_etcd.support.certificates import describe, parse

_READ = f"""
for file in "$pki"/*.crt "$pki"/etcd/*.crt; do
  [ ! -f "$file" ] || echo "$(base64 <"$file" | tr -d '\\n') $file"
done
for name in {KUBECONFIGS}; do
  file={KUBERNETES_DIR}/$name
  [ ! -f "$file" ] || sed -n "s,^ *client-certificate-data: *\\([^ ]*\\).*,\\1 $file,p" "$file"
done
"""
# kubeadm leaves a certificate that exists alone, so it works in an empty folder. The API server
# loads the new pair by itself, and keeps the old one for as long as the two files do not match.
_REISSUE = f"""{PUT}
trap '' HUP PIPE TERM; umask 077
rm -rf "$staging"; mkdir "$staging"; trap 'rm -rf "$staging"' EXIT
put "$staging/config" 600 "$whole"; cp "$pki/ca.crt" "$pki/ca.key" "$staging"
kubeadm init phase certs apiserver --config "$staging/config" >&2
chmod 644 "$staging/apiserver.crt"; sync "$staging/apiserver.crt" "$staging/apiserver.key"
mv "$staging/apiserver.crt" "$staging/apiserver.key" "$pki"
"""


def read(host: Host, pki_dir: str) -> dict[str, Certificate]:
    """Those of the PKI folder by their name in it, such as etcd/peer; the others by their path."""
    found = {}
    for line in host.run(_READ, pki=pki_dir).decode(errors="replace").splitlines():
        data, _, path = line.partition(" ")
        if chain := parse(base64.b64decode(data + "==")):
            # In a bundle of CAs, the one that lasts longest counts.
            newest = max(chain, key=lambda certificate: certificate.not_valid_after_utc)
            name = path.removeprefix(f"{pki_dir}/").removesuffix(".crt")
            found[name] = describe(
                newest if name.endswith("ca") else chain[0], f"{host.name}:{path}"
            )
    return found


def read_member(host: Host, own: Installation) -> dict[str, Certificate]:
    """An external member's, by the names that they would have in kubeadm's PKI."""
    flags = {
        "etcd/ca": "trusted-ca-file",
        "etcd/server": "cert-file",
        "etcd/peer": "peer-cert-file",
    }
    paths = {name: own.pod.flag(flag) or "" for name, flag in flags.items()}
    chains = {n: parse(host.run('cat "$path" || true', path=path)) for n, path in paths.items()}
    return {
        n: describe(chain[0], f"{host.name}:{paths[n]}") for n, chain in chains.items() if chain
    }


def reissue(host: Host, config: KubeadmConfig, node: Node, names: list[str], socket: str) -> None:
    """The API server's certificate, with these names beside kubeadm's own."""
    staging = f"{config.pki_dir}/.kubectl-etcd"
    cluster = yaml.safe_load(config.text) | {"certificatesDir": staging}
    cluster["apiServer"] = (cluster.get("apiServer") or {}) | {"certSANs": names}
    address, port = split(node.api_url, API_PORT)
    own = {
        "apiVersion": cluster["apiVersion"],
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": address, "bindPort": port},
        "nodeRegistration": {"name": node.name, "criSocket": socket},
    }
    documents = f"{json.dumps(own)}\n---\n{yaml.safe_dump(cluster)}".encode()
    whole = fingerprint(documents)
    host.run(_REISSUE, 120, documents, pki=config.pki_dir, staging=staging, whole=whole)
