"""Loads a kubeconfig the way kubectl finds it."""

import functools
import os
import ssl
import tempfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import SplitResult, quote

from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.core.inheritance import ADMIN_CONF
from kubectl_etcd.kube.entries import IN_MEMORY, Entries, Entry, unusable
from kubectl_etcd.kube.login import Login, credentials_of
from kubectl_etcd.kube.proxies import proxy_for
from kubectl_etcd.support import documents
from kubectl_etcd.support.tls import client_context

Headers = tuple[tuple[str, str], ...]
_context = functools.cache(client_context)


class NoKubeconfig(BadInput):
    pass


@dataclass(frozen=True)
class Kubeconfig:
    paths: str
    context: str
    cluster: str
    server: str
    # The name that its certificate must have, if that is not its address.
    server_name: str | None
    proxy: SplitResult | None
    ca: bytes
    login: Login
    impersonation: Headers

    @property
    def tls(self) -> ssl.SSLContext:
        """The same object until the client's certificate is renewed."""
        try:
            return _context(self.ca, *self.login.current().pair)
        except (ssl.SSLError, ValueError) as error:
            why = getattr(error, "reason", None) or "no PEM, or a key with a password"
            raise unusable(self.paths, f"its certificates or its key do not load ({why})") from None


def load(
    path: Path | None,
    context: str | None,
    as_user: str | None = None,
    as_groups: tuple[str, ...] = (),
) -> Kubeconfig:
    paths = _find(path)
    entries = Entries(paths)
    chosen, contexts = context or entries.current, entries.named["context"]
    if chosen not in contexts:
        problem = f"has no context {chosen!r}" if chosen else "has no current context"
        raise BadInput(f"{paths} {problem}. It has: {', '.join(contexts) or 'none'}.")
    cluster = entries.find("cluster", contexts[chosen].text("cluster"))
    user_name = contexts[chosen].text("user")
    user = entries.find("user", user_name) if user_name else Entry({}, cluster.file)
    server = cluster.text("server").rstrip("/")
    if cluster.fields.get("insecure-skip-tls-verify") or not server.startswith("https://"):
        raise BadInput(
            f"Context {chosen!r} does not verify the API server's certificate. "
            "Give its cluster an https server and a certificate-authority."
        )
    try:
        (server_name := cluster.text("tls-server-name")).encode("idna")
        proxy = proxy_for(server, cluster.text("proxy-url"))
    except UnicodeError:
        raise unusable(cluster.file, "its tls-server-name is no host name") from None
    except ValueError as error:
        raise unusable(paths, str(error)) from None
    own = Kubeconfig(
        paths=paths,
        context=chosen,
        cluster=cluster.name,
        server=server,
        server_name=server_name or None,
        proxy=proxy,
        ca=cluster.content("certificate-authority"),
        login=Login(lambda: credentials_of(user, cluster, paths, chosen)),
        impersonation=_impersonation(as_user, as_groups, user),
    )
    _ = own.tls  # a key that does not load is reported before any work begins
    return own


def _impersonation(name: str | None, groups: tuple[str, ...], user: Entry) -> Headers:
    extra = user.part("as-user-extra")
    headers = [
        ("Impersonate-User", name or user.text("as")),
        ("Impersonate-Uid", user.text("as-uid")),
        *(("Impersonate-Group", group) for group in groups or user.texts("as-groups")),
        *(
            (f"Impersonate-Extra-{quote(str(key), safe='')}", value)
            for key in extra.fields
            for value in extra.texts(key)
        ),
    ]
    if not all(value.isprintable() for _, value in headers):
        raise BadInput("A name to impersonate has a line break or a control character in it.")
    return tuple(header for header in headers if header[1])


@functools.cache
def _readable_again(name: str) -> str:
    """A pipe can be read only once, and kubectl and hooks need it too."""
    if not (os.path.exists(name) and Path(name).is_fifo()):
        return name
    data = documents.read_bytes(Path(name), documents.LARGEST_JSON)
    try:
        with tempfile.TemporaryFile(dir="/dev/shm") as copy:
            copy.write(data)
            return f"{IN_MEMORY}{os.dup(copy.fileno())}"
    except OSError as error:
        raise BadInput(f"A kubeconfig from a pipe needs /dev/shm: {error.strerror}.") from None


def _find(path: Path | None) -> str:
    if path:
        if not os.path.isfile(name := _readable_again(str(path))):
            raise BadInput(f"The kubeconfig {path} is not a file.")
        return name
    if listed := os.environ.get("KUBECONFIG"):
        if not any(map(os.path.isfile, names := [*map(_readable_again, listed.split(os.pathsep))])):
            raise NoKubeconfig(f"KUBECONFIG names {listed}, which does not exist.")
        return os.pathsep.join(names)
    usual = os.path.expanduser("~/.kube/config")
    if os.path.exists(usual):
        return usual
    if os.access(ADMIN_CONF, os.R_OK):
        return ADMIN_CONF
    raise NoKubeconfig(f"There is no kubeconfig at {usual}. Give one with --kubeconfig.")
