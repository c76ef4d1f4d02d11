"""Where a member's port is reached: at its own address, or through a tunnel."""

import socket
from dataclasses import dataclass

from kubectl_etcd.core.model.addresses import with_port


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    # A Unix socket that leads there.
    tunnel: str | None = None

    @property
    def grpc_target(self) -> str:
        return f"unix:{self.tunnel}" if self.tunnel else with_port(self.host, self.port)

    def accepts(self, seconds: float) -> bool:
        """The kernel accepts for a process that listens, however slow that process is."""
        try:
            self.connect(seconds).close()
        except OSError:
            return False
        return True

    def connect(self, seconds: float) -> socket.socket:
        if not self.tunnel:
            return socket.create_connection((self.host, self.port), seconds)
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.settimeout(seconds)
            connection.connect(self.tunnel)
        except OSError:
            connection.close()
            raise
        return connection
