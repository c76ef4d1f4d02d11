"""The proxy on the way to an API server, chosen as kubectl chooses it."""

import contextlib
import os
from ipaddress import ip_address, ip_network
from urllib.parse import SplitResult, unquote, urlsplit

from urllib3.util import parse_url

from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.core.model.addresses import is_loopback


def proxy_for(server: str, proxy_url: str) -> SplitResult | None:
    """NO_PROXY is only about the environment's proxy, and not about a kubeconfig's."""
    given = proxy_url or ("" if _is_exempt(urlsplit(server)) else _setting("HTTPS_PROXY"))
    if not given:
        return None
    scheme, _, rest = given.rpartition("://")
    if scheme not in ("", "http", "https", "socks5", "socks5h"):
        raise BadInput(f"The proxy's scheme is {scheme!r}. Use http, https or socks5.")
    # kubectl leaves names to a SOCKS proxy to look up.
    scheme = "socks5h" if scheme == "socks5" else scheme or "http"
    with contextlib.suppress(ValueError):
        proxy = urlsplit(f"{scheme}://{rest}")
        if parse_url(proxy.geturl()).host and proxy.port != 0 and "@" not in proxy.path:
            return proxy
    # It is not quoted, since it may hold a password.
    source = "The kubeconfig's proxy-url" if proxy_url else "HTTPS_PROXY"
    raise BadInput(f"{source} is no valid URL. Check its port, and percent-encode any password.")


def login_at(proxy: SplitResult) -> tuple[str, str] | None:
    return (unquote(proxy.username), unquote(proxy.password or "")) if proxy.username else None


def _setting(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _is_exempt(server: SplitResult) -> bool:
    host = server.hostname or ""
    names = (host, f"{host}:{server.port or 443}", server.netloc.lower())

    def covers(entry: str) -> bool:
        with contextlib.suppress(ValueError):
            return ip_address(host) in ip_network(entry, strict=False)
        suffix = "." + entry.removeprefix("*").removeprefix(".")
        return entry in ("*", *names) or any(name.endswith(suffix) for name in names)

    entries = (entry.strip().lower() for entry in _setting("NO_PROXY").split(","))
    return is_loopback(host) or any(map(covers, filter(None, entries)))
