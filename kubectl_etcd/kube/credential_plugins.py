"""A user's `exec` or `auth-provider`, which the Kubernetes client library runs."""

import logging
import os
import tempfile
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.kube.entries import Entry
from kubectl_etcd.support.threads import spawn

# It may be waiting for a person.
LOGIN_SECONDS = 180
_OWN_FIELDS = ("exec", "auth-provider")


@dataclass(frozen=True)
class Grant:
    header: str = field(repr=False)
    expiry: datetime | None = None
    pair: tuple[bytes, bytes] | None = field(default=None, repr=False)


class _Complaints(logging.Handler):
    """The library only logs a plugin's failure, and then carries on as nobody."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == "root":
            self.messages.append(record.getMessage())


def run_plugin(cluster: Entry, user: Entry) -> Grant:
    subject, complaints = f"The credential plugin in {user.file}", _Complaints()
    # The library hands a key over only as a file. Keep that file off the disk.
    in_memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    logging.root.addHandler(complaints)
    try:
        with tempfile.TemporaryDirectory(prefix="kubectl-etcd-", dir=in_memory) as folder:
            grant = spawn(lambda: _ask_library(cluster, user, folder)).result(LOGIN_SECONDS)
    except TimeoutError:
        raise BadInput(f"{subject} did not finish.") from None
    except Exception as error:  # the library lets any exception out for a malformed entry
        raise BadInput(f"{subject} failed: {error}") from None
    finally:
        logging.root.removeHandler(complaints)
    if complaints.messages:
        raise BadInput(f"{subject} failed: {complaints.messages[0]}")
    if not grant.header and not grant.pair:
        raise BadInput(f"{subject} gave no credentials. Of the auth-providers, only oidc is known.")
    return grant


def _ask_library(cluster: Entry, user: Entry, folder: str) -> Grant:
    # Imported here, since it takes as long as all else that `status` loads.
    from kubernetes.client import Configuration
    from kubernetes.config.kube_config import KubeConfigLoader

    told = dict(cluster.fields)
    if authority := cluster.text("certificate-authority"):
        told["certificate-authority"] = os.path.abspath(cluster.file.parent / authority)
    asking = {name: user.fields[name] for name in _OWN_FIELDS if user.fields.get(name)}
    config = {
        "clusters": [{"name": "it", "cluster": told}],
        "users": [{"name": "it", "user": asking}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
    }
    base = os.path.abspath(user.file.parent)
    loader = KubeConfigLoader(config, "it", config_base_path=base, temp_file_path=folder)
    loader.load_and_set(client := Configuration())
    pair = None
    if client.cert_file and client.key_file:
        pair = Path(client.cert_file).read_bytes(), Path(client.key_file).read_bytes()
    return Grant(str(getattr(loader, "token", "")), getattr(loader, "expiry", None), pair)
