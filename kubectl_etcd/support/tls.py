"""A TLS client's settings, from PEM that never touches a disk."""

import contextlib
import os
import ssl
from collections.abc import Iterable, Iterator

from kubectl_etcd.support.threads import spawn


class _SharedContext(ssl.SSLContext):
    def set_alpn_protocols(self, alpn_protocols: Iterable[str]) -> None:
        """urllib3 would set them for each connection, while another thread reads them."""


def client_context(ca: bytes, cert: bytes, key: bytes) -> ssl.SSLContext:
    """With no `ca`, it trusts the system's. Raises SSLError for what OpenSSL cannot use."""
    context = _SharedContext(ssl.PROTOCOL_TLS_CLIENT)
    # As Go does: an intermediate CA may be the root, and a name counts only as a SAN.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.hostname_checks_common_name = False
    if ca:
        context.load_verify_locations(cadata=ca.decode("ascii", errors="ignore"))
    else:
        context.load_default_certs()
    if cert or key:
        with _as_path(cert) as cert_path, _as_path(key) as key_path:
            context.load_cert_chain(cert_path, key_path, password="")  # or it would prompt
    return context


@contextlib.contextmanager
def _as_path(data: bytes) -> Iterator[str]:
    """OpenSSL wants a path, and a pipe has one."""
    reader, writer = os.pipe()

    def fill() -> None:
        with open(writer, "wb") as stream:
            stream.write(data)

    spawn(fill)
    try:
        yield f"/dev/fd/{reader}"
    finally:
        os.close(reader)
