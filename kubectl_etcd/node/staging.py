"""Making a member's new data beside its old, which nothing here changes."""

from kubectl_etcd.core.model import restore_marker
from kubectl_etcd.core.model.installation import Installation
from kubectl_etcd.core.model.nodes import ASIDE_FOLDER, StaticPod
from kubectl_etcd.core.model.restore_observation import MemberHost
from kubectl_etcd.etcd import wal
from kubectl_etcd.hosts import files
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.script import Script

SECONDS = 120

RECEIVE = Script("staging/receive")


def about(own: Installation | None, data_dir: str) -> dict[str, str]:
    """What the scripts that handle a member need to know of it."""
    own = own or Installation("", StaticPod(""))
    how = {"unit": own.unit, "file": own.file, "image": own.pod.image}
    return how | {"data_dir": data_dir, "programs_dir": own.programs_dir}


def work_dir(member: MemberHost) -> str:
    return f"{member.data_dir}/{ASIDE_FOLDER}/staging"


def prepare(host: Host, member: MemberHost) -> None:
    variables = about(member.own, member.data_dir)
    host.run(Script("staging/prepare"), SECONDS, b"", work=work_dir(member), **variables)


def salvage(host: Host, member: MemberHost, seconds: float) -> wal.Commitment | None:
    """Leaves a snapshot of a stopped member. Returns what was not known to be committed."""
    work = work_dir(member)
    variables = about(member.own, member.data_dir)
    output = host.run(Script("staging/copy-data"), seconds, b"", work=work, **variables)
    name = output.decode().strip()
    path, found = f"{work}/copy/member/wal/{name}", None
    if name:
        segment = host.run(Script("files/read"), seconds, path=path)
        found = wal.commitment(segment, first_index=int(name[17:33], 16))
    if found and found.record:
        files.write(host, record := f"{work}/copy/record", found.record)
        host.run(
            Script("staging/append-record"), record=record, path=path, offset=str(found.offset)
        )
    alone = Script("staging/run-alone").text
    host.run(
        Script("staging/salvage"), seconds + 30, work=work, alone=alone, limit=f"{seconds:.0f}"
    )
    return found


def stage(
    host: Host,
    name: str,
    cluster: dict[str, MemberHost],
    marker: restore_marker.RestoreMarker,
    snapshot: tuple[str, int],
    seconds: float,
) -> None:
    """From the snapshot that is there, with this hash and this revision."""
    member, (sha256, revision) = cluster[name], snapshot
    host.run(
        Script("staging/stage"),
        seconds,
        work=work_dir(member),
        data_dir=member.data_dir,
        sha256=sha256,
        name=name,
        peer_urls=",".join(member.peer_urls),
        cluster=",".join(f"{n}={url}" for n, other in cluster.items() for url in other.peer_urls),
        # With another token come other IDs, which the old members do not know.
        token=f"kubectl-etcd-{marker.stamp}-{marker.revision}",
        bump=str(marker.revision - revision),
        marker=restore_marker.encode(marker),
    )
