"""How the operator asks for the cluster to be reached. `--help` imports this, so it stays light."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


class HostAccess(StrEnum):
    AUTO = "auto"
    SSH = "ssh"
    POD = "pod"
    NONE = "none"


@dataclass(frozen=True)
class Access:
    kubeconfig: Path | None = None
    context: str | None = None
    request_timeout: float | None = None
    pki_dir: Path | None = None
    endpoints: tuple[str, ...] = ()
    cacert: Path | None = None
    cert: Path | None = None
    key: Path | None = None
    host_access: HostAccess = HostAccess.AUTO
    ssh_config: Path | None = None
    ssh_user: str | None = None
    inventory: Path | None = None
    as_user: str | None = None
    as_groups: tuple[str, ...] = ()
    # --endpoints or --inventory stands on the command line, and not only in a variable.
    are_hosts_typed: bool = False

    @property
    def has_credentials(self) -> bool:
        return any((self.pki_dir, self.cacert, self.cert, self.key))

    @property
    def prefers_ssh(self) -> bool:
        is_hinted = any((self.ssh_config, self.ssh_user, self.inventory))
        return (
            is_hinted and self.host_access is HostAccess.AUTO
        ) or self.host_access is HostAccess.SSH

    @property
    def allows_ssh(self) -> bool:
        return self.host_access in (HostAccess.AUTO, HostAccess.SSH)

    @property
    def allows_pods(self) -> bool:
        return self.host_access in (HostAccess.AUTO, HostAccess.POD) and not self.prefers_ssh
