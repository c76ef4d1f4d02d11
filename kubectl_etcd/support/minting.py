"""Issuing a certificate after the pattern of another."""

import ipaddress
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import NameOID

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.addresses import is_ip
from kubectl_etcd.support.certificates import parse

# For clocks that differ.
BACKDATING = timedelta(minutes=5)


def mint_like(
    pattern: x509.Certificate, ca: bytes, ca_key: bytes, common_name: str, names: Sequence[str]
) -> tuple[bytes, bytes]:
    """A certificate and its key, with the pattern's kind of key, usages and length of life."""
    try:
        signer = serialization.load_pem_private_key(ca_key, None)
    except (ValueError, TypeError):
        raise Failure("The key of etcd's CA is no PEM private key without a password.") from None
    issuer = next((c for c in parse(ca) if c.public_key() == signer.public_key()), None)
    if not issuer or not isinstance(signer, rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey):
        raise Failure("The key beside etcd's CA is not that CA's, or is neither RSA nor ECDSA.")
    theirs = pattern.public_key()
    key: rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey
    if isinstance(theirs, ec.EllipticCurvePublicKey):
        key = ec.generate_private_key(theirs.curve)
    else:
        key = rsa.generate_private_key(65537, max(2048, getattr(theirs, "key_size", 0)))
    others = [part for part in pattern.subject if part.oid != NameOID.COMMON_NAME]
    subject = x509.Name([*others, x509.NameAttribute(NameOID.COMMON_NAME, common_name[:64])])
    now, life = datetime.now(UTC), pattern.not_valid_after_utc - pattern.not_valid_before_utc
    end = min(now + life, issuer.not_valid_after_utc)
    builder = x509.CertificateBuilder(
        issuer.subject,
        subject,
        key.public_key(),
        x509.random_serial_number(),
        now - BACKDATING,
        end,
    ).add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
    for extension in pattern.extensions:
        if isinstance(extension.value, x509.KeyUsage | x509.ExtendedKeyUsage):
            builder = builder.add_extension(extension.value, extension.critical)
    if names:
        sans = (
            x509.IPAddress(ipaddress.ip_address(n)) if is_ip(n) else x509.DNSName(n) for n in names
        )
        builder = builder.add_extension(x509.SubjectAlternativeName(sans), critical=False)
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    certificate = builder.sign(signer, hashes.SHA256()).public_bytes(pem)
    return certificate, key.private_bytes(pem, form, serialization.NoEncryption())


def common_name(certificate: x509.Certificate) -> str:
    found = certificate.subject.get_attributes_for_oid(NameOID.COMMON_NAME)
    return str(found[0].value) if found else ""
