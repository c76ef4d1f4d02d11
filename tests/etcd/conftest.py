import pytest

from tests.etcd.loopback import loopback_cluster


@pytest.fixture
def etcd(tmp_path):
    with loopback_cluster(tmp_path) as cluster:
        yield cluster
