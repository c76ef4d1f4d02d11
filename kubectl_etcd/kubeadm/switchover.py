"""Stopping a whole control plane on a host, and changing or fencing its member's data."""

from dataclasses import dataclass

from kubectl_etcd.core.nodes import (
    API_SERVER,
    ASIDE_FOLDER,
    CONTROLLERS,
    MANIFESTS_DIR,
    PARKED_DIR,
)
from kubectl_etcd.core.rescue.scene import MemberHost
from kubectl_etcd.core.rescue.ticket import FILE, Ticket
from kubectl_etcd.hosts import jobs, safety_net
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.lock import LOCK_DIR, LockedHost
from kubectl_etcd.kubeadm import staging, static_pods
from kubectl_etcd.kubeadm.paths import PROCESSES

SECONDS = 120
# The end of the lock starts each unit again that has a file here.
_STOPPED = f"{LOCK_DIR}/stopped"
_RESUME = f"""
for mark in {_STOPPED}-*; do
  [ ! -e "$mark" ] || {{ systemctl start --no-block "${{mark#{_STOPPED}-}}"; rm "$mark"; }}
done
"""
_STOP_UNIT = f"""
[ "$(systemctl is-active "$service")" = inactive ] || touch "{_STOPPED}-$service"
systemctl stop "$service"
"""
_TAKE_OVER = 'umask 077; mkdir -p "$aside"'
_SET_ASIDE = '[ ! -e "$data_dir/member" ] || mv -T "$data_dir/member" "$aside/member"'


@dataclass(frozen=True)
class _Scripts:
    halt: str
    # With its settings away, not even a power cut lets etcd begin an empty cluster.
    park: str
    # The settings go with their data: put back alone, they could begin an empty cluster too.
    fence: str
    start: str


_STATIC_POD = _Scripts(
    # Moving a manifest stops nothing if the kubelet has started since the API was lost.
    halt=f"""{PROCESSES}
signal() {{ kill "-$1" $(pids_of "$2") 2>/dev/null || true; }}
service=kubelet{_STOP_UNIT}
for name in {API_SERVER} {" ".join(CONTROLLERS)}; do signal KILL $name; done
signal TERM etcd; within 2 is_gone etcd || true
# The runtime may still be starting what the kubelet asked for last.
has_ended() {{ signal KILL "$1"; is_gone "$1"; }}
for name in {API_SERVER} {" ".join(CONTROLLERS)} etcd; do
  within 30 has_ended $name || fail "$name does not stop"
done
""",
    park=f"""
mkdir -p {PARKED_DIR}; [ ! -e "$file" ] || mv "$file" {PARKED_DIR}/
sync -f {MANIFESTS_DIR} {PARKED_DIR}
""",
    fence=f"""
mkdir -p {PARKED_DIR}
for file in {MANIFESTS_DIR}/*; do [ ! -f "$file" ] || mv "$file" {PARKED_DIR}/; done
[ ! -e {PARKED_DIR}/etcd.yaml ] || mv {PARKED_DIR}/etcd.yaml "$aside/"
sync -f {MANIFESTS_DIR}; signal TERM kube-vip
[ ! -e {_STOPPED}-kubelet ] || systemctl start kubelet
""",
    start=f"{static_pods.RESTART}systemctl start kubelet",
)
_UNIT = _Scripts(
    # It would wait for seconds to hand over to members that are stopping too.
    halt=f"""
(sleep 3; systemctl kill -s KILL "$unit") >/dev/null 2>&1 8>&- & late=$!
service=$unit{_STOP_UNIT}
kill $late 2>/dev/null || true
""",
    park='[ ! -e "$file" ] || mv "$file" "$file.parked"; sync -f "${file%/*}"',
    fence="""
systemctl disable --quiet "$unit"
for found in "$file" "$file.parked"; do [ ! -e "$found" ] || mv "$found" "$aside/"; done
""",
    start="""
[ ! -e "$file.parked" ] || mv "$file.parked" "$file"
systemctl reset-failed "$unit" 2>/dev/null || true; systemctl start --no-block "$unit"
""",
)
# What an unfinished change has left running must not start the kubelet, or go on joining.
_END_OTHERS = f"""
{safety_net.DISARM}
{jobs.stopping(jobs.UNIT)}
"""


def _scripts(member: MemberHost) -> _Scripts:
    return _UNIT if member.unit else _STATIC_POD


def _run(host: Host, member: MemberHost, *lines: str, **more: str) -> None:
    host.run("\n".join(lines), SECONDS, b"", **staging.about(member.own, member.data_dir), **more)


def aside_dir(member: MemberHost, ticket: Ticket) -> str:
    return f"{member.data_dir}/{ASIDE_FOLDER}/before-{ticket.stamp}"


def arrange_rollback(host: LockedHost, member: MemberHost) -> None:
    """Until its data is swapped, the host returns to how it was as soon as the lock ends."""
    main, events = (staging.work_dir(own) for own in (member, member.events or member))
    clear = f'for work in "$main" "$events"; do {staging.CLEAR} done'
    host.leave_undoing(f"set +e\n{_RESUME}{clear}", main=main, events=events)


def halt(host: Host, member: MemberHost) -> None:
    _run(host, member, _scripts(member).halt)


def swap(host: Host, member: MemberHost, ticket: Ticket) -> None:
    scripts = _scripts(member)
    _run(
        host,
        member,
        *(_END_OTHERS, scripts.halt, _TAKE_OVER),
        '[ -d "$work/new/member" ] || fail "the staged data is gone"',
        f'rm -f "{_STOPPED}-$service"',
        *(scripts.park, _SET_ASIDE),
        'mv -T "$work/new/member" "$data_dir/member"; sync -f "$data_dir"',
        'rmdir "$aside" 2>/dev/null || true',
        aside=aside_dir(member, ticket),
        work=staging.work_dir(member),
    )


def fence(host: Host, member: MemberHost, ticket: Ticket) -> None:
    for own in filter(None, (member.events, member)):
        scripts = _scripts(own)
        steps = (
            _END_OTHERS,
            scripts.halt,
            _TAKE_OVER,
            scripts.fence,
            f'rm -f "{_STOPPED}-$service"',
        )
        _run(host, own, *steps, _SET_ASIDE, 'sync -f "$data_dir"', aside=aside_dir(own, ticket))


def start(host: Host, member: MemberHost) -> None:
    for own in filter(None, (member, member.events)):
        _run(host, own, _scripts(own).start)


def conclude(host: Host, member: MemberHost) -> None:
    for own in filter(None, (member.events, member)):
        _run(host, own, f'rm -f "$data_dir/member/{FILE}"')
