"""Where the files are that a new node has yet to get."""

from kubectl_etcd.core.model.hosts import HostFacts
from kubectl_etcd.core.model.observation import Observation
from kubectl_etcd.core.settings.model import Copy


def is_there(copy: Copy, successor: HostFacts) -> bool:
    """One of the kubelet's files may have to replace the package's blank one."""
    if copy.renames is None:
        return copy.path in successor.files
    return successor.files.get(copy.path) == copy.becomes


def holder_of(observation: Observation, copy: Copy) -> tuple[str, HostFacts] | None:
    """A host's address, and its facts. The hash proves the file, whichever machine that is."""
    hosts = ((at, facts) for at, facts in observation.hosts.items() if isinstance(facts, HostFacts))
    return next((host for host in hosts if host[1].files.get(copy.path) == copy.sha256), None)
