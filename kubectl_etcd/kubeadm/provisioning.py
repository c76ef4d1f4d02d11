"""Putting an external member on a host after the pattern of another, and taking one off."""

from collections.abc import Collection
from posixpath import dirname

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.installation import Identity, Installation, label_in, own_path
from kubectl_etcd.core.nodes import ASIDE_FOLDER, PARKED_DIR
from kubectl_etcd.hosts import files
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kubeadm.etcd_log import last_complaint
from kubectl_etcd.kubeadm.paths import PROCESSES
from kubectl_etcd.support.certificates import describe, parse
from kubectl_etcd.support.minting import common_name, mint_like

SECONDS = 120
_DROP_INS = "/etc/systemd/system/kubelet.service.d"
# For a static pod, what makes the kubelet run without a cluster.
_LIST_PROGRAMS = f"""
if [ -n "$unit" ]; then
  set -- $(systemctl show "$unit" -p FragmentPath -p DropInPaths --value)
  for file in $programs; do [ ! -e "$file" ] || set -- "$@" "$file"; done
else
  config=$(systemctl show kubelet -p ExecStart | sed -n 's/.*--config[= ]\\([^ ;]*\\).*/\\1/p')
  for file in {_DROP_INS}/* $config; do [ ! -f "$file" ] || set -- "$@" "$file"; done
fi
printf '%s\\n' "$@" | sort -u
"""
_STOP = f"""{PROCESSES}
if [ -n "$unit" ]; then
  ! systemctl cat "$unit" >/dev/null 2>&1 || systemctl disable --quiet --now "$unit"
  ! systemctl is-active --quiet "$unit" || fail "$unit does not stop"
elif [ -e "$file" ] || [ -e {PARKED_DIR}/etcd.yaml ]; then
  mkdir -p {PARKED_DIR}; [ ! -e "$file" ] || mv "$file" {PARKED_DIR}/
  within 20 is_gone etcd || {{ systemctl stop kubelet; kill -KILL $(pids_of etcd) || true; }}
  within 10 is_gone etcd || fail "etcd does not stop"
fi
drop_settings() {{
  rm -f "$file" "$file.parked"
  [ -n "$unit" ] || {{ rm -f {PARKED_DIR}/etcd.yaml; rmdir {PARKED_DIR} 2>/dev/null || true; }}
}}
set_aside() {{
  aside=$data_dir/{ASIDE_FOLDER}/before-$(date -u +%Y%m%dT%H%M%SZ)
  [ -e "$data_dir/member" ] || return 0
  (umask 077; mkdir -p "$aside"); mv -T "$data_dir/member" "$aside/member"
}}
"""
_PREPARE = f"""{_STOP}
set_aside; drop_settings
if [ -n "$user" ] && ! id "$user" >/dev/null 2>&1; then
  useradd --system --no-create-home --shell /usr/sbin/nologin "$user"
fi
mkdir -p "$data_dir"; chmod 700 "$data_dir"; chown "${{user:-root}}" "$data_dir"
"""
_EACH_PATH = """printf '%s\\n' "$paths" | while IFS= read -r path; do {}; done"""
_EXISTING = _EACH_PATH.format('[ ! -e "$path" ] || echo "$path"')
_HAND_OVER = _EACH_PATH.format('chown "${user:-root}" "$path"')
_START = """
unit=${unit:-kubelet}
systemctl daemon-reload; systemctl enable --quiet "$unit"
systemctl reset-failed "$unit" 2>/dev/null || true
systemctl restart --no-block "$unit"
"""
# Its settings go last, since they are how a later run knows what is left to do.
_UNINSTALL = f"""{_STOP}
if [ -n "$keep_data" ]; then set_aside; else rm -rf "$data_dir/member"; fi
if [ -n "$keys" ] && cd "$keys" 2>/dev/null; then
  rm -f ca.pem ca-key.pem member-*.pem admin-*.pem node-*.pem
  rm -f ca.crt ca.key server.crt server.key peer.crt peer.key healthcheck-client.*
  [ -n "$unit" ] || rm -f ../apiserver-etcd-client.crt ../apiserver-etcd-client.key
fi
if [ -z "$unit" ] && [ ! -e /etc/kubernetes/kubelet.conf ]; then
  systemctl stop kubelet; rm -f {_DROP_INS}/20-etcd-service-manager.conf; systemctl daemon-reload
fi
drop_settings
"""
_LOG = """
if [ -n "$unit" ]; then journalctl -u "$unit" -o cat --since="@$since" 2>/dev/null | tail -n 200
else find /var/log/pods/kube-system_etcd-*/etcd -type f -newermt "@$since" -exec tail -qn 200 {} +
fi 2>/dev/null || true
"""


def _about(own: Installation) -> dict[str, str]:
    return {"unit": own.unit, "file": own.file, "data_dir": own.data_dir, "user": own.user}


def prepare(donor: Host, pattern: Installation, host: Host, seconds: float) -> None:
    """All but its certificates and its settings. Whatever member was there is set aside."""
    host.run(_PREPARE, SECONDS, b"", **_about(pattern))
    # The events cluster's member uses the programs that the main one runs from.
    names = () if pattern.is_events else ("etcd", "etcdctl", "etcdutl")
    programs = " ".join(f"{pattern.programs_dir}/{name}" for name in names)
    paths = donor.run(_LIST_PROGRAMS, unit=pattern.unit, programs=programs).decode().splitlines()
    for path in filter(None, paths):
        files.pass_on(donor, host, path, seconds)
    if pattern.unit:
        host.run('"$program" --version', program=pattern.program)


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
    kept = host.run(_EXISTING, paths=listing).decode().splitlines() if pattern.is_events else []
    for path in (path for path in pems if path not in kept):
        files.write(host, path, pems[path], 0o600 if path in secrets else 0o644)
    host.run(_HAND_OVER, paths=listing, user=pattern.user)


def start(host: Host, pattern: Installation, settings: str) -> None:
    files.write(host, pattern.file, settings.encode())
    host.run(_START, SECONDS, unit=pattern.unit)


def uninstall(host: Host, own: Installation, *, with_keys: bool, keep_data: bool) -> None:
    keys, keep = dirname(own.ca_file) if with_keys else "", "yes" if keep_data else ""
    host.run(_UNINSTALL, SECONDS, b"", keys=keys, keep_data=keep, **_about(own))


def complaint(host: Host, own: Installation, since: float, levels: Collection[str]) -> str:
    return last_complaint(host.run(_LOG, unit=own.unit, since=f"{since:.0f}"), levels)


def _read(host: Host, path: str) -> bytes:
    return host.run('head -c 1048576 "$path"', path=path)
