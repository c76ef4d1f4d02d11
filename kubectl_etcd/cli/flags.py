"""Flags that several commands share, and the checking of their values."""

import functools
import inspect
import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from kubectl_etcd.cli import terminal, variables
from kubectl_etcd.connect.access import Access, HostAccess
from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.core.model.addresses import (
    API_PORT,
    host_of,
    is_ip,
    is_loopback,
    split,
    with_port,
)
from kubectl_etcd.engine.options import Options

PANEL = "Access"
UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
LONGEST = 24 * 3600
LABEL_VALUE = re.compile(r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?", re.ASCII)
PREFLIGHT_CHECK = re.compile(r"\w[\w.:/-]*", re.ASCII)
DNS_NAME = re.compile(r"([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)*[a-z]([a-z0-9-]{0,61}[a-z0-9])?")


class Document(StrEnum):
    JSON = "json"
    YAML = "yaml"


def _connection(name: str, metavar: str, text: str, *short: str) -> Any:
    variable = variables.name_for(name)
    return Option(name, *short, metavar=metavar, help=text, rich_help_panel=PANEL, envvar=variable)


def access(
    kubeconfig: Annotated[
        Path | None, _connection("--kubeconfig", "FILE", "As in kubectl.")
    ] = None,
    context: Annotated[str | None, _connection("--context", "NAME", "As in kubectl.")] = None,
    as_user: Annotated[str | None, _connection("--as", "USER", "As in kubectl.")] = None,
    as_group: Annotated[
        list[str] | None, _connection("--as-group", "GROUP", "As in kubectl.")
    ] = None,
    request_timeout: Annotated[
        str | None,
        _connection("--request-timeout", "TIME", "How long one request may take, such as 5s."),
    ] = None,
    pki_dir: Annotated[
        Path | None,
        _connection("--pki-dir", "DIR", "A kubeadm PKI folder, to reach etcd directly."),
    ] = None,
    endpoints: Annotated[
        list[str] | None,
        _connection("--endpoints", "URLS", "Members to start from, as in etcdctl."),
    ] = None,
    cacert: Annotated[Path | None, _connection("--cacert", "FILE", "As in etcdctl.")] = None,
    cert: Annotated[Path | None, _connection("--cert", "FILE", "As in etcdctl.")] = None,
    key: Annotated[Path | None, _connection("--key", "FILE", "As in etcdctl.")] = None,
    host_access: Annotated[
        HostAccess,
        _connection(
            "--host-access", "WAY", "auto, ssh, pod, or none to run hosts' commands yourself."
        ),
    ] = HostAccess.AUTO,
    ssh_config: Annotated[Path | None, _connection("--ssh-config", "FILE", "As ssh -F.")] = None,
    ssh_user: Annotated[str | None, _connection("--ssh-user", "USER", "As ssh -l.")] = None,
    inventory: Annotated[
        Path | None,
        _connection("--inventory", "PATH", "An Ansible inventory, for hosts and SSH.", "-i"),
    ] = None,
    verbosity: Annotated[
        int,
        Option(
            "-v",
            "--v",
            metavar="LEVEL",
            help="1 shows the routes to etcd, 6 each request.",
            rich_help_panel=PANEL,
        ),
    ] = 0,
) -> Access:
    if verbosity:
        _log_to_stderr(logging.DEBUG if verbosity >= 6 else logging.INFO)
    listed = tuple(filter(None, (part.strip() for e in endpoints or () for part in e.split(","))))
    for endpoint in listed:
        if not host_of(endpoint) or re.match(r"(?!https)\w+://", endpoint):
            raise BadInput(f"--endpoints: {endpoint!r} is not an address, HOST:PORT or https URL.")
    if as_group and not as_user:
        raise BadInput("--as-group needs --as.")
    if any(
        name is not None and not (name and name.isprintable())
        for name in (as_user, *(as_group or ()))
    ):
        raise BadInput("--as and --as-group each take a name.")
    if ssh_config and not ssh_config.exists():
        raise BadInput(f"--ssh-config: {ssh_config} does not exist.")
    seconds = (
        duration("--request-timeout", request_timeout)
        if request_timeout not in (None, "0")
        else None
    )
    return Access(
        kubeconfig,
        context,
        seconds,
        pki_dir,
        listed,
        cacert,
        cert,
        key,
        host_access,
        ssh_config,
        ssh_user,
        inventory,
        as_user,
        tuple(as_group or ()),
        are_hosts_typed=any(
            value and not variables.gives(flag)
            for flag, value in {"--endpoints": listed, "--inventory": inventory}.items()
        ),
    )


@dataclass(frozen=True)
class ChangeFlags:
    options: Options
    yes: bool
    form: Document | None


def change(
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the plan and every guard's verdict; change nothing.")
    ] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Skip the prompt, and nothing else.")] = False,
    accept: Annotated[
        list[str] | None, Option(metavar="GUARD", help="Take one named risk. Repeatable.")
    ] = None,
    timeout: Annotated[str, Option(metavar="TIME", help="A bound on each wait.")] = "15m",
    no_snapshot: Annotated[
        bool, Option("--no-snapshot", help="Change the membership without a snapshot.")
    ] = False,
    hook: Annotated[
        str | None,
        Option(metavar="CMD", help="A shell command to run after a join and before a retirement."),
    ] = None,
    ignore_preflight_errors: Annotated[
        list[str] | None,
        Option(metavar="NAMES", help="As in kubeadm: checks whose errors are warnings, or all."),
    ] = None,
    without_setting: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="Do not carry over the settings that have TEXT in the plan."),
    ] = None,
    output: Annotated[
        Document | None,
        Option("--output", "-o", metavar="json|yaml", help="The plan or result, for scripts."),
    ] = None,
) -> ChangeFlags:
    from kubectl_etcd.commands.guard_ids import GUARD_IDS

    accepted = frozenset(guard for value in accept or () for guard in value.split(","))
    for guard in sorted(accepted - set(GUARD_IDS)):
        raise BadInput(f"--accept: there is no guard {guard!r}. A refusal names its guard.")
    if hook is not None and not hook.strip():
        raise BadInput("--hook is empty.")
    if not all(map(str.strip, without_setting or ())):
        raise BadInput("--without-setting is empty.")
    options = Options(
        dry_run,
        accepted,
        duration("--timeout", timeout),
        not no_snapshot,
        hook,
        ignored_preflight=_preflight_checks(ignore_preflight_errors or []),
        without_settings=tuple(without_setting or ()),
    )
    return ChangeFlags(options, yes, output)


def _preflight_checks(values: list[str]) -> tuple[str, ...]:
    names = sorted({name.strip().lower() for value in values for name in value.split(",")})
    for name in names:
        if not PREFLIGHT_CHECK.fullmatch(name):
            raise BadInput(
                f"--ignore-preflight-errors: {name!r} is not the name of a check, such as Swap."
            )
    if "all" in names and len(names) > 1:
        raise BadInput("--ignore-preflight-errors: give all alone, or only single checks.")
    return tuple(names)


def with_flags(
    without: tuple[str, ...] = (),
    **groups: Callable[..., object],
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Shows Typer each group's parameters in place of the command's parameter of that name."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        members = {
            name: {k: p for k, p in inspect.signature(group).parameters.items() if k not in without}
            for name, group in groups.items()
        }

        @functools.wraps(command)
        def gather(**values: object) -> None:
            for name, group in groups.items():
                values[name] = group(**{flag: values.pop(flag) for flag in members[name]})
            command(**values)

        own = [p for p in inspect.signature(command).parameters.values() if p.name not in groups]
        parameters = [*own, *(p for group in members.values() for p in group.values())]
        gather.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        gather.__annotations__ = {p.name: p.annotation for p in parameters}
        return gather

    return decorate


def duration(flag: str, text: str | None) -> float:
    """Seconds, from Go's spelling (90s, 1m30s) or a bare number."""
    part = r"(\d+(?:\.\d+)?)(ms|s|m|h|$)"
    parts = re.findall(part, text or "") if re.fullmatch(f"(?:{part})+", text or "") else []
    seconds = sum(float(number) * UNITS.get(unit, 1) for number, unit in parts)
    if not 0 < seconds <= LONGEST:
        raise BadInput(f"{flag}: {text!r} is not a time between 0 and 24h, such as 30s or 5m.")
    return seconds


def by_host(flag: str, values: list[str] | None, hosts: list[str]) -> dict[str, str]:
    """HOST=VALUE pairs. With a single host, HOST= may be left out, and the key is ""."""
    pairs = {}
    for text in values or ():
        host, _, value = text.rpartition("=")
        if host not in hosts and (host or len(hosts) > 1):
            raise BadInput(f"{flag} {text}: write HOST=VALUE, with a host that joins.")
        if not (is_ip(value) if flag == "--address" else LABEL_VALUE.fullmatch(value)):
            kind = "an IP address" if flag == "--address" else "a label value"
            raise BadInput(f"{flag}: {value!r} is not {kind}.")
        pairs[host] = value
    return pairs


def _log_to_stderr(level: int) -> None:
    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            terminal.err(f"{record.relativeCreated / 1000:7.3f} {record.getMessage()}")

    logger = logging.getLogger("kubectl_etcd")
    logger.setLevel(level)
    logger.addHandler(Handler())
    logger.propagate = False


def endpoint(text: str) -> str:
    """As HOST:PORT."""
    host, port = split(text, API_PORT)
    is_plain = re.fullmatch(r"(https://)?[\w.:\[\]-]+/?", text, re.ASCII)
    if not is_plain or not (is_ip(host) or DNS_NAME.fullmatch(host)) or text.endswith(":0"):
        raise BadInput(f"{text!r} is not HOST:PORT, with a DNS name or an IP address.")
    if is_loopback(host) or host in ("0.0.0.0", "::"):
        raise BadInput(
            f"{host} would lead each node to itself. Give an address that all can reach."
        )
    return with_port(host, port)
