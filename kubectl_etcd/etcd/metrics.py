"""What a member's metrics tell of its peers."""

import http.client
import re

from kubectl_etcd.etcd.address import Address
from kubectl_etcd.etcd.tls import Credentials

# HTTP/1.0, so that the reply comes as plain text and not in chunks.
REQUEST = b"GET /metrics HTTP/1.0\r\n\r\n"
_RECEIVED = re.compile(rb'(?m)^etcd_network_peer_received_bytes_total\{From="(\w+)"\} (\S+)\n')


def is_enough(metrics: bytes) -> bool:
    """They come in the order of their names, so the rest need not be waited for."""
    return b"\n# HELP etcd_server_" in metrics


def received_bytes(metrics: bytes) -> dict[int, float]:
    """By the ID of the member that sent them."""
    return {int(sender, 16): float(count) for sender, count in _RECEIVED.findall(metrics)}


def metrics_at(address: Address, credentials: Credentials, seconds: float) -> bytes:
    """From the client port. Empty if it does not give them."""
    connection = http.client.HTTPConnection(address.host, address.port)
    try:
        with address.connect(seconds) as plain:
            connection.sock = credentials.context().wrap_socket(plain, server_hostname=address.host)
        connection.request("GET", "/metrics")
        return connection.getresponse().read()
    except (OSError, http.client.HTTPException):
        return b""
    finally:
        connection.close()
