"""The certificates on a control-plane host."""

import base64
import json

import yaml

from kubectl_etcd.core.model.addresses import API_PORT, split
from kubectl_etcd.core.model.installation import Installation
from kubectl_etcd.core.model.members import Certificate
from kubectl_etcd.core.model.nodes import KubeadmConfig, Node
from kubectl_etcd.hosts.files import fingerprint
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.support.certificates import describe, parse


def read(host: Host, pki_dir: str) -> dict[str, Certificate]:
    """Those of the PKI folder by their name in it, such as etcd/peer; the others by their path."""
    found = {}
    output = host.run(Script("pki/read-certificates"), pki=pki_dir)
    for line in output.decode(errors="replace").splitlines():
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
    script = Script("files/read-if-there")
    chains = {n: parse(host.run(script, path=path)) for n, path in paths.items()}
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
    host.run(
        Script("pki/reissue"), 120, documents, pki=config.pki_dir, staging=staging, whole=whole
    )
