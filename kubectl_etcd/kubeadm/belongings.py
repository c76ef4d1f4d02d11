"""Bringing a new host the files that `kubeadm join` does not bring."""

import hashlib
from collections.abc import Mapping, Sequence

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.hosts import Addon
from kubectl_etcd.core.inheritance import ADMIN_CONF, SUPER_ADMIN_CONF
from kubectl_etcd.core.nodes import MANIFESTS_DIR, STATE_DIR, KubeadmConfig
from kubectl_etcd.core.settings.model import Copy
from kubectl_etcd.core.settings.renaming import portable_text, renamed
from kubectl_etcd.hosts import files, jobs
from kubectl_etcd.hosts.host import Host, copy
from kubectl_etcd.kubeadm.paths import ADDON_DIR, CARRIED_LIST

_EACH_PATH = (
    'printf "%s\\n" "$paths" | while IFS= read -r path; do [ -n "$path" ] || continue; {}; done'
)
# What was there before is not the join's to take back.
_NOTE = f"""
umask 077; mkdir -p {STATE_DIR}
{_EACH_PATH.format(f'[ -e "$path" ] || echo "$path" >>{CARRIED_LIST}')}
"""
# tar takes a stream that is cut between two files for a whole one.
_RECEIVE = f"""{files.PUT}{_NOTE}
scratch=; trap 'rm -rf "$scratch"' EXIT; fail_on_signals
scratch=$(mktemp -dp {STATE_DIR}); tar -xpf - -C "$scratch"
printf '%s\\n' "$digests" | while read -r digest path; do
  file=$scratch$path
  [ -f "$file" ] || fail "$path did not arrive"
  put "$path" "$(stat -c %a "$file")" "$(wc -c <"$file") $digest" <"$file"
  chown --reference="$file" "$path"
done
"""


def carry(donor: Host, heir: Host, digests: Mapping[str, str], seconds: float) -> None:
    """`digests` has the SHA-256 that each file must arrive with, by its path."""
    if digests:
        send = 'printf "%s\\n" "$paths" | sed "s,^/,./," | tar -chf - -C / -T -'
        listed = "\n".join(f"{digest} {path}" for path, digest in digests.items())
        copy(donor, send, heir, _RECEIVE, seconds, paths="\n".join(digests), digests=listed)


def read_renamed(donor: Host, file: Copy) -> tuple[bytes, int]:
    """With its mode."""
    output = donor.run('stat -Lc %a "$path"; cat "$path"', path=file.path)
    mode, _, data = output.partition(b"\n")
    text = renamed(portable_text(data.decode(errors="surrogateescape")), file.renames or {})
    if hashlib.sha256(data := text.encode(errors="surrogateescape")).hexdigest() != file.becomes:
        raise Failure(f"{file.path} on {donor.name} has changed since the plan was made.")
    return data, int(mode, 8)


def carry_renamed(donor: Host, heir: Host, file: Copy) -> None:
    data, mode = read_renamed(donor, file)
    heir.run(_NOTE, paths=file.path)
    files.write(heir, file.path, data, mode)


def reload_units(host: Host) -> None:
    host.run("systemctl daemon-reload", 120)


def make_folders(host: Host, donor: Host, config: KubeadmConfig, others: Sequence[str]) -> None:
    """A volume of type Directory must exist, even one that only holds logs."""
    found = ""
    if listed := "\n".join(volume.host_path for volume in config.extra_volumes):
        found = donor.run(
            _EACH_PATH.format('[ ! -d "$path" ] || echo "$path"'), paths=listed
        ).decode()
    if found or others:
        paths = "\n".join((found, *others))
        host.run("umask 077; " + _EACH_PATH.format('mkdir -p "$path"'), paths=paths)


def install_addons(host: Host, addons: Sequence[Addon]) -> None:
    """Last of all, since a pod like kube-vip needs the node's own API server."""
    for addon in addons:  # only the first node ever has super-admin.conf
        text = addon.text.replace(SUPER_ADMIN_CONF, ADMIN_CONF)
        files.write(host, f"{MANIFESTS_DIR}/{addon.file}", text.encode())
    host.run(f"""{files.PUT}
for file in {ADDON_DIR}/*; do
  [ -f "$file" ] || continue
  text=$(sed s,{SUPER_ADMIN_CONF},{ADMIN_CONF},g "$file" && echo .)
  put_text "{MANIFESTS_DIR}/${{file##*/}}" "$(stat -Lc %a "$file")" "${{text%.}}"
done
rm -rf {ADDON_DIR} {CARRIED_LIST} {jobs.JOB_DIR}
""")
