"""What the operator chose. This module stays light, since `--help` imports it."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


class HostAccess(StrEnum):
    AUTO = "auto"
    SSH = "ssh"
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

    @property
    def has_credentials(self) -> bool:
        return any((self.pki_dir, self.cacert, self.cert, self.key))

    @property
    def prefers_ssh(self) -> bool:
        is_hinted = self.host_access is HostAccess.AUTO and bool(self.ssh_config or self.ssh_user)
        return is_hinted or self.host_access is HostAccess.SSH


@dataclass(frozen=True)
class Conduct:
    dry_run: bool = False
    accepted: frozenset[str] = frozenset()
    timeout: float = 900
    snapshot: bool = True
    # The flags, beside the request's own words, that a later run has to repeat.
    flags: tuple[str, ...] = ()
