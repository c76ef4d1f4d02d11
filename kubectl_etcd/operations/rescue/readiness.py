"""Whether a host's own API server is ready, asked through SSH and with no kubeconfig."""

import http.client
import ssl

from kubectl_etcd.core.addresses import split
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.rescue.scene import MemberHost
from kubectl_etcd.etcd.address import Address
from kubectl_etcd.hosts.connector import Connector
from kubectl_etcd.hosts.ssh import SshHost
from kubectl_etcd.operations.endpoint import COMMON_NAME

SECONDS = 3


def is_ready(connector: Connector, member: MemberHost) -> bool:
    host, port = split(member.api_url or "")
    connection = http.client.HTTPConnection(host, port)
    try:
        way = connector.of_node(member.name, member.address)
        address = Address(host, port, way.tunnel(host, port) if isinstance(way, SshHost) else None)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=member.ca.decode(errors="ignore"))
        with address.connect(SECONDS) as plain:
            connection.sock = context.wrap_socket(plain, server_hostname=COMMON_NAME)
        connection.request("GET", "/readyz")
        # With anonymous requests turned off, it can only be seen to answer.
        return connection.getresponse().status in (200, 401)
    except (OSError, http.client.HTTPException, Failure):
        return False
    finally:
        connection.close()
