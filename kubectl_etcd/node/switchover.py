"""Stopping a whole control plane on a host, and changing or fencing its member's data."""

from kubectl_etcd.core.model.nodes import ASIDE_FOLDER
from kubectl_etcd.core.model.restore_marker import RestoreMarker
from kubectl_etcd.core.model.restore_observation import MemberHost
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.lock import LockedHost
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.node import staging

SECONDS = 120


def _run(host: Host, member: MemberHost, script: Script, **more: str) -> None:
    host.run(script, SECONDS, b"", **staging.about(member.own, member.data_dir), **more)


def aside_dir(member: MemberHost, marker: RestoreMarker) -> str:
    return f"{member.data_dir}/{ASIDE_FOLDER}/before-{marker.stamp}"


def arrange_rollback(host: LockedHost, member: MemberHost) -> None:
    """Until its data is swapped, the host returns to how it was as soon as the lock ends."""
    main, events = (staging.work_dir(own) for own in (member, member.events or member))
    host.leave_undoing(Script("switchover/roll-back"), main=main, events=events)


def halt(host: Host, member: MemberHost) -> None:
    _run(host, member, Script("switchover/halt"))


def swap_data(host: Host, member: MemberHost, marker: RestoreMarker) -> None:
    aside, work = aside_dir(member, marker), staging.work_dir(member)
    _run(host, member, Script("switchover/swap"), aside=aside, work=work)


def fence(host: Host, member: MemberHost, marker: RestoreMarker) -> None:
    for own in filter(None, (member.events, member)):
        _run(host, own, Script("switchover/fence"), aside=aside_dir(own, marker))


def start(host: Host, member: MemberHost) -> None:
    for own in filter(None, (member, member.events)):
        _run(host, own, Script("switchover/start"))


def conclude(host: Host, member: MemberHost) -> None:
    for own in filter(None, (member.events, member)):
        _run(host, own, Script("switchover/conclude"))
