"""The peer port, which is all that answers on a member that started without quorum."""

import http.client
import json

from kubectl_etcd.core.safety.health import Listing
from kubectl_etcd.etcd.address import Address
from kubectl_etcd.etcd.etcdctl import member_from_json
from kubectl_etcd.etcd.tls import Credentials


def peer_listing(address: Address, credentials: Credentials, seconds: float) -> Listing | None:
    connection = http.client.HTTPConnection(address.host, address.port)
    try:
        with address.connect(seconds) as plain:
            connection.sock = credentials.context().wrap_socket(plain, server_hostname=address.host)
        connection.request("GET", "/members")
        reply = connection.getresponse()
        members = tuple(member_from_json(member) for member in json.load(reply))
        return Listing(int(reply.headers["X-Etcd-Cluster-ID"], 16), members, is_linearizable=False)
    except (OSError, http.client.HTTPException, ValueError, TypeError, KeyError):
        return None
    finally:
        connection.close()
