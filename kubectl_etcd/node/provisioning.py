"""Putting an external member on a host after the pattern of another, and taking one off."""

from collections.abc import Collection
from posixpath import dirname

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.installation import Identity, Installation, label_in, own_path
from kubectl_etcd.hosts import files
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.node.etcd_log import last_complaint
from kubectl_etcd.support.certificates import describe, parse
from kubectl_etcd.support.minting import common_name, mint_like

SECONDS = 120


def _about(own: Installation) -> dict[str, str]:
    return {"unit": own.unit, "file": own.file, "data_dir": own.data_dir, "user": own.user}


def prepare(donor: Host, pattern: Installation, host: Host, seconds: float) -> None:
    """All but its certificates and its settings. Whatever member was there is set aside."""
    host.run(Script("etcd/prepare"), SECONDS, b"", **_about(pattern))
    # The events cluster's member uses the programs that the main one runs from.
    names = () if pattern.is_events else ("etcd", "etcdctl", "etcdutl")
    programs = " ".join(f"{pattern.programs_dir}/{name}" for name in names)
    paths = donor.run(Script("etcd/list-programs"), unit=pattern.unit, programs=programs)
    for path in filter(None, paths.decode().splitlines()):
        files.pass_on(donor, host, path, seconds)
    if pattern.unit:
        host.run(Script("etcd/version"), program=pattern.program)


def certify(
    donor: Host,
    pattern: Installation,
    host: Host,
    who: Identity,
    own: Collection[str],
    others: Collection[str],
) -> None:
    """`own` are the new host's names and addresses, and `others` those of the other members.

    The CA's key passes through this process's memory, and goes to the new host as well.
    """
    authorities = {pattern.ca_file, pattern.pod.flag("peer-trusted-ca-file") or pattern.ca_file}
    pems = {path: _read(donor, path) for path in (*authorities, pattern.ca_key_file)}
    secrets = {pattern.ca_key_file}
    for cert, key in pattern.pairs:
        if not (chain := parse(_read(donor, cert))):
            raise Failure(f"{donor.name}:{cert} holds no PEM certificate.")
        theirs = describe(chain[0], cert).names
        donors = label_in(pattern.pairs[0][0]) or pattern.name
        shared = [name for name in theirs if name not in (*others, donors)]
        names = list(dict.fromkeys((*shared, *own))) if theirs else []
        holder = common_name(chain[0]).replace(
            donors.partition(".")[0], who.label.partition(".")[0]
        )
        paths = own_path(cert, who.label), own_path(key, who.label)
        minted = mint_like(
            chain[0], pems[pattern.ca_file], pems[pattern.ca_key_file], holder, names
        )
        pems |= zip(paths, minted, strict=True)
        secrets.add(paths[1])
    # The main member, which runs by now, may share these files.
    listing = "\n".join(pems)
    existing = host.run(Script("files/existing"), paths=listing) if pattern.is_events else b""
    kept = existing.decode().splitlines()
    for path in (path for path in pems if path not in kept):
        files.write(host, path, pems[path], 0o600 if path in secrets else 0o644)
    host.run(Script("files/set-owner"), paths=listing, user=pattern.user)


def start(host: Host, pattern: Installation, settings: str) -> None:
    files.write(host, pattern.file, settings.encode())
    host.run(Script("etcd/start"), SECONDS, unit=pattern.unit)


def uninstall(host: Host, own: Installation, *, with_keys: bool, keep_data: bool) -> None:
    keys, keep = dirname(own.ca_file) if with_keys else "", "yes" if keep_data else ""
    host.run(Script("etcd/uninstall"), SECONDS, b"", keys=keys, keep_data=keep, **_about(own))


def complaint(host: Host, own: Installation, since: float, levels: Collection[str]) -> str:
    log = host.run(Script("etcd/log"), unit=own.unit, since=f"{since:.0f}")
    return last_complaint(log, levels)


def _read(host: Host, path: str) -> bytes:
    return host.run(Script("files/read-head"), path=path)
