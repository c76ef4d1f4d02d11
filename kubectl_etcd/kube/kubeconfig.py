"""Loads a kubeconfig the way kubectl finds it."""

import atexit
import logging
import os
import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml
from kubernetes.client import Configuration
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.core.inheritance import ADMIN_CONF
from kubectl_etcd.kube.login import LOGIN_SECONDS, Login
from kubectl_etcd.support.threads import spawn


class NoKubeconfig(BadInput):
    pass


@dataclass(frozen=True)
class Kubeconfig:
    paths: str
    context: str
    cluster: str
    client: Any
    login: Login
    as_user: str | None = None
    as_groups: tuple[str, ...] = ()


def load(
    path: Path | None,
    context: str | None,
    as_user: str | None = None,
    as_groups: tuple[str, ...] = (),
) -> Kubeconfig:
    paths = _find(path)
    try:
        loaded = spawn(lambda: _load(paths, context)).result(LOGIN_SECONDS)
        return replace(loaded, as_user=as_user, as_groups=as_groups) if as_user else loaded
    except BadInput:
        raise
    except TimeoutError:
        raise BadInput(f"The credential plugin in {paths} did not finish.") from None
    except OSError as error:
        raise BadInput(f"Cannot read {error.filename or paths}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        # Not the parser's own text: it quotes the line, which may hold a key.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise BadInput(f"The kubeconfig {paths} is not valid YAML{where}.") from None
    except Exception as error:  # the loader lets any exception out for a malformed file
        cause = str(error).removeprefix("Invalid kube-config file. ")
        raise BadInput(f"{paths} is not a usable kubeconfig: {cause}") from None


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


class _Complaints(logging.Handler):
    """The loader only logs a credential plugin's failure, and then carries on as nobody."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


def _has_content(path: str) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 0


def _load(paths: str, context: str | None) -> Kubeconfig:
    files = (os.path.expanduser(path) for path in paths.split(os.pathsep))
    merger = KubeConfigMerger(os.pathsep.join(filter(_has_content, files)))
    if (merged := merger.config) is None:
        raise BadInput(f"The kubeconfig {paths} is empty.")
    known = [entry["name"] for entry in merged.value.get("contexts") or ()]
    # kubectl takes the first file's, and the library would take the last one's.
    current = (merger.config_files[path].get("current-context") for path in merger.paths)
    chosen = context or next(filter(None, current), "")
    if chosen not in known:
        problem = f"has no context {chosen!r}" if chosen else "has no current context"
        raise BadInput(f"{paths} {problem}. It has: {', '.join(known) or 'none'}.")
    client, complaints = Configuration(), _Complaints()
    logging.root.addHandler(complaints)
    # The library can use an embedded key only as a file. Keep that file off the disk.
    in_memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    folder = tempfile.mkdtemp(prefix="kubectl-etcd-", dir=in_memory)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    loader = KubeConfigLoader(merged, chosen, config_base_path=None, temp_file_path=folder)
    loader.load_and_set(client)
    if client.key_file and client.key_file.startswith(folder) and os.path.isdir("/proc/self/fd"):
        # With no name, it goes with the process even if that is killed.
        nameless = f"/proc/self/fd/{os.open(client.key_file, os.O_RDONLY)}"
        os.unlink(client.key_file)
        client.key_file = loader.key_file = nameless
    if complaints.messages:
        raise BadInput(f"The credential plugin in {paths} failed: {complaints.messages[0]}")
    if not client.verify_ssl or not client.host.startswith("https://"):
        raise BadInput(
            f"Context {chosen!r} does not verify the API server's certificate. "
            "Give its cluster an https server and a certificate-authority."
        )
    named = loader.current_context["context"]
    users = (
        entry.value if hasattr(entry, "value") else entry
        for entry in merged.value.get("users") or ()
    )
    user = next((entry["user"] or {} for entry in users if entry["name"] == named.get("user")), {})
    if getattr(loader, "proxy", None):
        client.no_proxy = None  # NO_PROXY is only about the environment's proxy
    client.proxy = client.proxy and _proxy_url(client.proxy)
    groups = tuple(user.get("as-groups") or ())
    return Kubeconfig(
        paths, chosen, named["cluster"], client, Login(loader), user.get("as"), groups
    )


def _proxy_url(given: str) -> str:
    scheme, _, rest = given.rpartition("://")
    if scheme not in ("", "http", "https", "socks5", "socks5h"):
        raise BadInput(f"The proxy's scheme is {scheme!r}. Use http, https or socks5.")
    # kubectl leaves names to a SOCKS proxy to look up.
    return f"{'socks5h' if scheme == 'socks5' else scheme or 'http'}://{rest}"
