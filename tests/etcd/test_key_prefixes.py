"""An API server's --etcd-prefix, as a member's database tells it."""

from kubectl_etcd.node.member_host import key_prefixes
from tests.hosts.test_hosts import Shell

ENDING = "/pods/kube-system/kube-apiserver-"


def test_every_prefix_is_found_whatever_byte_comes_before_its_key(etcd):
    prefixes = {"/registry", "/clusters/a", "/b", ""}
    client = etcd.client("grpc", 0)
    # A key comes after its length, and 47 is a slash.
    for key in (*(f"{prefix}{ENDING}cp1" for prefix in prefixes), f"/c{ENDING}".ljust(47, "x")):
        client.put(key, "a pod")
    client.defragment()  # which also commits
    assert key_prefixes(Shell(), f"{etcd.folder}/m0", ENDING) >= {*prefixes, "/c"}
