"""What clients feel of a defragmentation: with their API server stopped meanwhile, and without."""

from tests.bench.measure import quietly
from tests.cluster.desk import fresh_desk
from tests.lab.witness import witness

LIVE_MEGABYTES = 400


def main():
    with fresh_desk(spares=0) as desk:
        assert desk.load(LIVE_MEGABYTES)
        for title, flags in (
            ("stopped", desk.ssh),
            ("running", (*desk.pki, "--host-access", "none")),
        ):
            assert desk.load(LIVE_MEGABYTES // 5)
            with quietly(), witness(desk.lab) as testimony:
                desk.etcd("defrag", "--compact", "--yes", *flags)
            print(f"API server {title}: {testimony}", flush=True)
