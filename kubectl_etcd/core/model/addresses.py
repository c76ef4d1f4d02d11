"""Addresses compare in one spelling: fd00:0::1 is fd00::1, and CP1. is cp1."""

import ipaddress
from functools import lru_cache
from urllib.parse import urlsplit

CLIENT_PORT, PEER_PORT, API_PORT, KUBELET_PORT = 2379, 2380, 6443, 10250
# Mapping and judging ask about the same few addresses thousands of times.
_remembered = lru_cache(maxsize=4096)


@_remembered
def canonical(host: str) -> str:
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host.lower().rstrip(".")
    return str(getattr(address, "ipv4_mapped", None) or address)


@_remembered
def is_ip(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


@_remembered
def is_loopback(host: str) -> bool:
    return host == "localhost" or (is_ip(host) and ipaddress.ip_address(host).is_loopback)


@_remembered
def split(text: str, default_port: int = 0) -> tuple[str, int]:
    """Host and port of a URL, HOST:PORT or a bare host. The host is empty for anything else."""
    if is_ip(text):
        return canonical(text), default_port
    try:
        parts = urlsplit(text if "://" in text else f"//{text}")
        return canonical(parts.hostname or ""), parts.port or default_port
    except ValueError:
        return "", default_port


@_remembered
def host_of(text: str) -> str:
    return split(text)[0]


def with_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def url(host: str, port: int) -> str:
    return f"https://{with_port(host, port)}"


def client_url(text: str) -> str:
    return url(*split(text, CLIENT_PORT))
