"""Reading X.509 certificates."""

import hashlib

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from kubectl_etcd.core.model.addresses import canonical
from kubectl_etcd.core.model.members import Certificate


def describe(certificate: x509.Certificate, holder: str) -> Certificate:
    return Certificate(
        holder,
        certificate.subject.rfc4514_string(),
        certificate.issuer.rfc4514_string(),
        certificate.not_valid_before_utc,
        certificate.not_valid_after_utc,
        tuple(
            canonical(str(name.value))
            for extension in certificate.extensions
            if isinstance(extension.value, x509.SubjectAlternativeName)
            for name in extension.value
            if isinstance(name, x509.DNSName | x509.IPAddress)
        ),
    )


def parse(pem: bytes) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(pem)
    except ValueError:
        return []


def pins(pem: bytes) -> frozenset[str]:
    """In the form of kubeadm's --discovery-token-ca-cert-hash."""
    keys = (
        certificate.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        for certificate in parse(pem)
    )
    return frozenset("sha256:" + hashlib.sha256(key).hexdigest() for key in keys)
