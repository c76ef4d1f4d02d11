"""Loads a kubeconfig the way kubectl finds it."""

import os
import ssl
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import SplitResult, quote

from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.core.inheritance import ADMIN_CONF
from kubectl_etcd.kube.entries import Entries, Entry, unusable
from kubectl_etcd.kube.login import Login
from kubectl_etcd.kube.proxies import proxy_for
from kubectl_etcd.support.tls import client_context

Headers = tuple[tuple[str, str], ...]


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
    tls: ssl.SSLContext
    login: Login
    as_user: str | None
    as_groups: tuple[str, ...]
    impersonation: Headers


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
    cluster_name, user_name = (contexts[chosen].text(kind) for kind in ("cluster", "user"))
    if not (cluster := entries.named["cluster"].get(cluster_name)):
        raise unusable(paths, f"it has no cluster {cluster_name!r}")
    if user_name and user_name not in entries.named["user"]:
        raise unusable(paths, f"it has no user {user_name!r}")
    user = entries.named["user"].get(user_name) or Entry({}, cluster.file)
    server = cluster.text("server").rstrip("/")
    if cluster.fields.get("insecure-skip-tls-verify") or not server.startswith("https://"):
        raise BadInput(
            f"Context {chosen!r} does not verify the API server's certificate. "
            "Give its cluster an https server and a certificate-authority."
        )
    try:
        cluster.text("tls-server-name").encode("idna")
    except UnicodeError:
        raise unusable(cluster.file, "its tls-server-name is no host name") from None
    ca, login = cluster.content("certificate-authority"), Login(cluster, user)
    try:
        proxy = proxy_for(server, cluster.text("proxy-url"))
        tls = client_context(ca, *login.client_pair)
    except ssl.SSLError as error:
        cause = error.reason or "no PEM, or a key with a password"
        raise unusable(paths, f"its certificates or its key do not load ({cause})") from None
    except ValueError as error:
        raise unusable(paths, str(error)) from None
    as_user, as_groups = as_user or user.text("as"), as_groups or user.texts("as-groups")
    impersonation = _impersonation(as_user, as_groups, user)
    return Kubeconfig(
        paths=paths,
        context=chosen,
        cluster=cluster_name,
        server=server,
        server_name=cluster.text("tls-server-name") or None,
        proxy=proxy,
        ca=ca,
        tls=tls,
        login=login,
        as_user=as_user or None,
        as_groups=as_groups,
        impersonation=impersonation,
    )


def _impersonation(name: str, groups: tuple[str, ...], user: Entry) -> Headers:
    if not isinstance(extra := user.fields.get("as-user-extra") or {}, dict):
        raise unusable(user.file, "as-user-extra is no mapping")
    headers = [
        ("Impersonate-User", name),
        ("Impersonate-Uid", user.text("as-uid")),
        *(("Impersonate-Group", group) for group in groups),
        *(
            (f"Impersonate-Extra-{quote(str(key), safe='')}", value)
            for key in extra
            for value in Entry(extra, user.file).texts(key)
        ),
    ]
    if not all(value.isprintable() for _, value in headers):
        raise BadInput("A name to impersonate has a line break or a control character in it.")
    return tuple(header for header in headers if header[1])


def _find(path: Path | None) -> str:
    if path:
        if not path.is_file():
            raise BadInput(f"The kubeconfig {path} is not a file.")
        return str(path)
    if listed := os.environ.get("KUBECONFIG"):
        if not any(os.path.isfile(file) for file in listed.split(os.pathsep)):
            raise NoKubeconfig(f"KUBECONFIG names {listed}, which does not exist.")
        return listed
    usual = os.path.expanduser("~/.kube/config")
    if os.path.exists(usual):
        return usual
    if os.access(ADMIN_CONF, os.R_OK):
        return ADMIN_CONF
    raise NoKubeconfig(f"There is no kubeconfig at {usual}. Give one with --kubeconfig.")
