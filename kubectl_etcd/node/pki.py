"""etcd's client credentials in kubeadm's PKI, on this machine or on a host."""

import base64
from pathlib import Path

from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.core.model.addresses import host_of, is_ip, is_loopback
from kubectl_etcd.core.model.nodes import ExternalEtcd
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.support.certificates import describe, parse

CLIENTS = ("etcd/healthcheck-client", "apiserver-etcd-client")
LARGEST_FILE = 1024**2


class HostPki:
    """What a control-plane host knows about reaching etcd. It is only ever held in memory."""

    def __init__(self, host: Host, external: ExternalEtcd | None) -> None:
        ca, cert, key = (
            (external.ca_file, external.cert_file, external.key_file) if external else ("",) * 3
        )
        output = host.run(Script("pki/read-etcd-client"), 10, ca=ca, cert=cert, key=key)
        lines = output.decode().splitlines()
        files = [line.rpartition(" ") for line in lines[:4]]
        self.names = [f"{host.name}:{name}" for name, _, _ in files[:3]]
        *self.contents, self.cluster_ca = (base64.b64decode(data) for _, _, data in files)
        own, listed = (list(filter(None, line.split(","))) for line in [*lines[4:], ""][:2])
        # Of its own member, and of those that its API server is told of.
        self.client_urls = own
        self.listed_urls = [url for url in listed if not is_loopback(host_of(url))]


def client_files(
    folder: Path | None, cacert: Path | None, cert: Path | None, key: Path | None
) -> list[Path]:
    """The CA, the certificate and the key. A file that is named wins over the folder's."""
    if folder:
        if not folder.is_dir():
            raise BadInput(f"--pki-dir {folder} is not a folder.")
        present = [name for name in CLIENTS if (folder / f"{name}.key").exists()]
        client = (present or CLIENTS)[0]
        cacert = cacert or folder / "etcd/ca.crt"
        cert, key = cert or folder / f"{client}.crt", key or folder / f"{client}.key"
    if not (cacert and cert and key):
        raise BadInput("Give all of --cacert, --cert and --key, or a --pki-dir that has the rest.")
    return [cacert, cert, key]


def read_file(path: Path) -> bytes:
    try:
        with open(path, "rb") as file:
            data = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > LARGEST_FILE:
        raise BadInput(f"{path} is over 1 MiB, too large for a certificate or a key.")
    return data


def member_addresses(folder: Path) -> list[str]:
    """The node that this PKI was copied from, as its server certificate names it."""
    try:
        found = parse(read_file(folder / "etcd/server.crt"))
    except BadInput:
        return []
    names = describe(found[0], "").names if found else ()
    return [name for name in names if is_ip(name) and not is_loopback(name)]
