"""Certificates for tests."""

import ipaddress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID


@dataclass
class Pair:
    certificate: x509.Certificate
    key: object

    @classmethod
    def read(cls, stem):
        certificate = x509.load_pem_x509_certificate(stem.with_suffix(".crt").read_bytes())
        key = serialization.load_pem_private_key(stem.with_suffix(".key").read_bytes(), None)
        return cls(certificate, key)

    @property
    def cert_pem(self):
        return self.certificate.public_bytes(serialization.Encoding.PEM).decode()

    @property
    def key_pem(self):
        form = serialization.PrivateFormat.TraditionalOpenSSL
        pem = self.key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption())
        return pem.decode()

    def write(self, stem):
        stem.parent.mkdir(parents=True, exist_ok=True)
        stem.with_suffix(".crt").write_text(self.cert_pem)
        stem.with_suffix(".key").write_text(self.key_pem)
        return self


def issue(name, issuer=None, addresses=(), days=(-1, 365)):
    """With no issuer, a CA."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
    start, end = (datetime.now(UTC) + timedelta(days=offset) for offset in days)
    builder = x509.CertificateBuilder(
        issuer.certificate.subject if issuer else subject,
        subject,
        key.public_key(),
        x509.random_serial_number(),
        start,
        end,
    ).add_extension(x509.BasicConstraints(ca=not issuer, path_length=None), critical=True)
    if addresses:
        names = [x509.IPAddress(ipaddress.ip_address(address)) for address in addresses]
        builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
    return Pair(builder.sign(issuer.key if issuer else key, hashes.SHA256()), key)


def make_pki(folder, client_days=(-1, 365)):
    """The part of kubeadm's PKI that etcd uses, for members on loopback."""
    ca = issue("etcd-ca").write(folder / "etcd/ca")
    issue("member", ca, ["127.0.0.1"]).write(folder / "etcd/server")
    issue("client", ca, days=client_days).write(folder / "etcd/healthcheck-client")
    return folder
