"""On real etcd, the program prints and exits as each release did."""

from tests.released import offer
from tests.released.promises import RELEASES, assert_ends_as, frozen


def test_a_script_for_any_release_reads_what_is_printed_today(etcd):
    today = offer.printed_on(etcd)
    for release in RELEASES:
        assert_ends_as(release, frozen(release, "printed-on-etcd"), today)
