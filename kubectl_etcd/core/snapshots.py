"""Where the snapshot before a change is kept."""

from kubectl_etcd.core.installation import Installation
from kubectl_etcd.core.intent import Intent
from kubectl_etcd.core.mapping import Seat
from kubectl_etcd.core.nodes import ETCD, StaticPod
from kubectl_etcd.core.survey import Survey

SNAPSHOT_HEADROOM = 256 * 1024**2


def snapshot_bytes(survey: Survey) -> int:
    """Free space that a host needs. etcd may share the disk, and must be able to grow."""
    largest = max((member.db_size or 0 for member in survey.cluster.etcd.members), default=0)
    return 2 * largest + SNAPSHOT_HEADROOM


def snapshot_keeper(survey: Survey, intent: Intent, but: str = "") -> Seat | None:
    def has_room(seat: Seat) -> bool:
        facts = survey.seat_host(seat)
        return bool(facts and facts.free_bytes >= snapshot_bytes(survey))

    def cost(seat: Seat) -> tuple[bool, bool]:
        assert seat.member is not None
        return intent.is_leaving(seat.member), seat.member.id == survey.cluster.etcd.leader

    seats = [s for s in survey.cluster.seats if s.is_healthy_voter and s.address != but]
    return min(filter(has_room, seats), key=cost, default=None)


def installation_at(survey: Survey, seat: Seat) -> Installation:
    """Of a stacked member's, only the data folder is read from its host."""
    config = survey.cluster.config
    assert config is not None
    if found := survey.seat_installation(seat):
        return found
    facts, node = survey.seat_host(seat), seat.node
    data_dir = (facts and facts.data_dir) or (node and node.data_dir) or config.data_dir
    flags = {"data-dir": (data_dir,), "trusted-ca-file": (f"{config.pki_dir}/etcd/ca.crt",)}
    return Installation("", StaticPod(ETCD, flags, mounts={data_dir: data_dir}))
