"""Where the files are that a new node has yet to get."""

from kubectl_etcd.core.hosts import HostFacts
from kubectl_etcd.core.settings.model import Copy
from kubectl_etcd.core.survey import Survey


def is_there(copy: Copy, heir: HostFacts) -> bool:
    """One of the kubelet's files may have to replace the package's blank one."""
    if copy.renames is None:
        return copy.path in heir.files
    return heir.files.get(copy.path) == copy.becomes


def holder_of(survey: Survey, copy: Copy) -> tuple[str, HostFacts] | None:
    """A host's address, and its facts. The hash proves the file, whichever machine that is."""
    hosts = ((at, facts) for at, facts in survey.hosts.items() if isinstance(facts, HostFacts))
    return next((host for host in hosts if host[1].files.get(copy.path) == copy.sha256), None)
