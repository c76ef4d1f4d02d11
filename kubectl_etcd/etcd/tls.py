"""Client credentials, which stay in memory, and what a TLS handshake can tell."""

import contextlib
import socket
import ssl
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.core.model.members import Certificate
from kubectl_etcd.etcd.address import Address
from kubectl_etcd.support.certificates import describe, parse
from kubectl_etcd.support.tls import client_context


@dataclass(frozen=True)
class Credentials:
    ca: bytes = field(repr=False)
    cert: bytes = field(repr=False)
    key: bytes = field(repr=False)
    certificates: tuple[Certificate, ...]

    @classmethod
    def checked(cls, names: list[str], contents: list[bytes]) -> "Credentials":
        """From the CA, the certificate and the key. Says what is wrong while it has a name."""
        (ca_name, cert_name, key_name), (ca, cert, key) = names, contents
        authorities, chain = parse(ca), parse(cert)
        for name, found in ((ca_name, authorities), (cert_name, chain)):
            if not found:
                raise BadInput(f"{name} holds no PEM certificate.")
        try:
            private = load_pem_private_key(key, None, unsafe_skip_rsa_key_validation=True)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            raise BadInput(f"{key_name} holds no PEM private key without a password.") from None
        if private.public_key() != chain[0].public_key():
            raise BadInput(f"{key_name} is not the key of {cert_name}.")
        newest = max(authorities, key=lambda authority: authority.not_valid_after_utc)
        described = (describe(newest, ca_name), describe(chain[0], cert_name))
        now = datetime.now(UTC)
        for certificate in described:
            if not certificate.not_before <= now <= certificate.not_after:
                state = "has expired" if now > certificate.not_after else "is not yet valid"
                raise BadInput(f"TLS would fail: the certificate {certificate} {state}.")
        return cls(ca, cert, key, described)

    def context(self) -> ssl.SSLContext:
        return client_context(self.ca, self.cert, self.key)


def handshake_failure(connection: socket.socket, host: str, credentials: Credentials) -> str | None:
    """Why one side distrusts the other. None if they agree, or if nothing answers."""
    try:
        with credentials.context().wrap_socket(connection, server_hostname=host) as secured:
            # In TLS 1.3 a server objects to the client's certificate only after the handshake.
            secured.settimeout(0.3)
            secured.recv(1)
    except ssl.SSLCertVerificationError as error:
        return f"its certificate is not trusted ({error.verify_message})"
    except ssl.SSLError as error:
        if "ALERT" in (error.reason or ""):
            reason = error.reason.partition("ALERT_")[2].lower().replace("_", " ")
            return f"it rejects {credentials.certificates[-1]}: {reason}"
    except OSError:
        pass
    return None


def certificate_at(address: Address, seconds: float, holder: str) -> Certificate | None:
    with contextlib.suppress(OSError), address.connect(seconds) as connection:
        return presented_certificate(connection.sendall, lambda: connection.recv(65536), holder)
    return None


def presented_certificate(
    send: Callable[[bytes], object], receive: Callable[[], bytes], holder: str
) -> Certificate | None:
    """The server's certificate, only to be described: nothing is sent over this connection."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    session = context.wrap_bio(incoming, outgoing)
    while True:
        try:
            session.do_handshake()
            der = session.getpeercert(binary_form=True)
            return describe(x509.load_der_x509_certificate(der), holder) if der else None
        except ssl.SSLWantReadError:
            if outgoing.pending:
                send(outgoing.read())
            if not (data := receive()):
                return None
            incoming.write(data)
        except (ssl.SSLError, ValueError):
            return None
