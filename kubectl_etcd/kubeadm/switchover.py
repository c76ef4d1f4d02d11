"""Stopping a whole control plane on a host, and changing or fencing its member's data."""

from kubectl_etcd.core.nodes import (
    API_SERVER,
    ASIDE_FOLDER,
    CONTROLLERS,
    MANIFESTS_DIR,
    PARKED_DIR,
)
from kubectl_etcd.core.rescue.scene import MemberHost
from kubectl_etcd.core.rescue.ticket import Ticket
from kubectl_etcd.hosts import jobs, safety_net
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.lock import LOCK_DIR, LockedHost
from kubectl_etcd.kubeadm import staging
from kubectl_etcd.kubeadm.paths import PROCESSES

SECONDS = 120
# While this exists, the end of the lock starts the kubelet again.
_WAS_RUNNING = f"{LOCK_DIR}/kubelet-was-running"
_RESUME = f"[ ! -e {_WAS_RUNNING} ] || systemctl start kubelet; rm -f {_WAS_RUNNING}"
# Moving a manifest stops nothing if the kubelet has started since the API was lost.
_HALT = f"""{PROCESSES}
signal() {{ kill "-$1" $(pids_of "$2") 2>/dev/null || true; }}
[ "$(systemctl is-active kubelet)" = inactive ] || touch {_WAS_RUNNING}
systemctl stop kubelet
for name in {API_SERVER} {" ".join(CONTROLLERS)}; do signal KILL $name; done
signal TERM etcd; within 2 is_gone etcd || true
# The runtime may still be starting what the kubelet asked for last.
has_ended() {{ signal KILL "$1"; is_gone "$1"; }}
for name in {API_SERVER} {" ".join(CONTROLLERS)} etcd; do
  within 30 has_ended $name || fail "$name does not stop"
done
"""
# What an unfinished change has left running must not start the kubelet, or go on joining.
_TAKE_OVER = f"""
{safety_net.DISARM}
! {jobs.IS_RUNNING} || systemctl stop {jobs.UNIT}
{_HALT}
umask 077; mkdir -p "$aside" {PARKED_DIR}
"""
# With its manifest away, not even a power cut lets etcd begin an empty cluster in between.
_SWAP = f"""{_TAKE_OVER}
[ -d "$work/new/member" ] || fail "the staged data is gone"
rm -f {_WAS_RUNNING}
[ ! -e {MANIFESTS_DIR}/etcd.yaml ] || mv {MANIFESTS_DIR}/etcd.yaml {PARKED_DIR}/
sync -f {MANIFESTS_DIR} {PARKED_DIR}
[ ! -e "$data_dir/member" ] || mv -T "$data_dir/member" "$aside/member"
mv -T "$work/new/member" "$data_dir/member"; sync -f "$data_dir"
rmdir "$aside" 2>/dev/null || true
"""
# etcd.yaml goes with its data: put back alone, it could begin an empty cluster.
_FENCE = f"""{_TAKE_OVER}
for file in {MANIFESTS_DIR}/*; do [ ! -f "$file" ] || mv "$file" {PARKED_DIR}/; done
[ ! -e {PARKED_DIR}/etcd.yaml ] || mv {PARKED_DIR}/etcd.yaml "$aside/"
sync -f {MANIFESTS_DIR}
[ ! -e "$data_dir/member" ] || mv -T "$data_dir/member" "$aside/member"
sync -f "$data_dir"; signal TERM kube-vip
{_RESUME}
"""


def aside_dir(member: MemberHost, ticket: Ticket) -> str:
    return f"{member.data_dir}/{ASIDE_FOLDER}/before-{ticket.stamp}"


def arrange_rollback(host: LockedHost, member: MemberHost) -> None:
    """Until its data is swapped, the host returns to how it was as soon as the lock ends."""
    host.leave_undoing(f"set +e\n{_RESUME}{staging.CLEAR}", work=staging.work_dir(member))


def halt(host: Host) -> None:
    host.run(_HALT, SECONDS)


def swap(host: Host, member: MemberHost, ticket: Ticket) -> None:
    aside, work = aside_dir(member, ticket), staging.work_dir(member)
    host.run(_SWAP, SECONDS, data_dir=member.data_dir, aside=aside, work=work)


def fence(host: Host, member: MemberHost, ticket: Ticket) -> None:
    host.run(_FENCE, SECONDS, data_dir=member.data_dir, aside=aside_dir(member, ticket))


def conclude(host: Host, member: MemberHost) -> None:
    host.run(f'rm -f "$data_dir/member/{staging.TICKET_FILE}"', data_dir=member.data_dir)
