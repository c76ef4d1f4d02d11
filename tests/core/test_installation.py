"""A new external member's settings, and the lists that API servers get."""

import pytest
import yaml

from kubectl_etcd.core.external.servers import changes, wanted
from kubectl_etcd.core.model.installation import Identity, Installation, from_environment
from kubectl_etcd.core.model.intent import Departure
from kubectl_etcd.core.model.members import Etcd
from kubectl_etcd.node.installations import pod_in
from tests.world import member

PEERS = {"etcd1": ("https://10.0.0.1:2380",), "etcd2": ("https://192.0.2.12:2380",)}
WHO = Identity("etcd2", "node12", address="192.0.2.12", listen_address="10.0.0.12")
ENVIRONMENT = """\
ETCD_NAME=etcd1
ETCD_ADVERTISE_CLIENT_URLS=https://10.0.0.1:2379
ETCD_INITIAL_ADVERTISE_PEER_URLS="https://10.0.0.1:2380"
ETCD_LISTEN_CLIENT_URLS=https://10.0.0.1:2379,https://127.0.0.1:2379
ETCD_LISTEN_PEER_URLS=https://0.0.0.0:2380
ETCD_INITIAL_CLUSTER=etcd1=https://10.0.0.1:2380
ETCD_FORCE_NEW_CLUSTER=true
# Keys
ETCD_CERT_FILE=/ssl/member-node1.pem
ETCD_KEY_FILE=/ssl/member-node1-key.pem
ETCDCTL_KEY=/ssl/admin-node1-key.pem
NO_PROXY=10.0.0.100
"""


def test_an_environment_keeps_all_that_is_not_the_hosts_own():
    own = from_environment("/etc/etcd.env", ENVIRONMENT, "etcd", "/bin/etcd", "")
    assert own.settings_for(WHO, PEERS).splitlines() == [
        "ETCD_NAME=etcd2",
        "ETCD_ADVERTISE_CLIENT_URLS=https://192.0.2.12:2379",
        "ETCD_INITIAL_ADVERTISE_PEER_URLS=https://192.0.2.12:2380",
        "ETCD_LISTEN_CLIENT_URLS=https://10.0.0.12:2379,https://127.0.0.1:2379",
        "ETCD_LISTEN_PEER_URLS=https://0.0.0.0:2380",
        "ETCD_INITIAL_CLUSTER=etcd1=https://10.0.0.1:2380,etcd2=https://192.0.2.12:2380",
        "ETCD_FORCE_NEW_CLUSTER=false",
        "# Keys",
        "ETCD_CERT_FILE=/ssl/member-node12.pem",
        "ETCD_KEY_FILE=/ssl/member-node12-key.pem",
        "ETCDCTL_KEY=/ssl/admin-node12-key.pem",
        "NO_PROXY=10.0.0.100",
        "ETCD_INITIAL_CLUSTER_STATE=existing",
    ]


def test_a_manifest_gets_the_flag_that_a_first_member_lacks():
    command = ["etcd", "--name=a", "--initial-advertise-peer-urls=https://10.0.0.1:2380"]
    metadata = {"name": "etcd", "labels": {"component": "etcd"}, "annotations": {"at": "10.0.0.1"}}
    text = yaml.safe_dump(
        {"metadata": metadata, "spec": {"containers": [{"name": "etcd", "command": command}]}}
    )
    made = Installation("etcd.yaml", pod_in(text.encode()), text).settings_for(WHO, PEERS)
    assert pod_in(made.encode()).flag("initial-cluster-state") == "existing"
    assert pod_in(made.encode()).flag("name") == "etcd2"
    assert yaml.safe_load(made)["metadata"]["annotations"] == {"at": "192.0.2.12"}


ETCD = Etcd(1, (member("e1", {}), member("e2", {}), member("e3", {"learner": True})))


@pytest.mark.parametrize(
    ("listed", "leaving", "expected"),
    [
        (["10.0.0.1"], None, ["10.0.0.1", "10.0.0.2"]),
        (["10.0.0.2", "10.0.0.9", "10.0.0.1"], None, ["10.0.0.2", "10.0.0.1"]),
        (["10.0.0.1", "10.0.0.3"], 0xA1, ["10.0.0.2"]),
        (["etcd.example.com", "10.0.0.1"], 0xA1, ["etcd.example.com", "10.0.0.2"]),
        (["10.0.0.100"], 0xA1, ["10.0.0.100"]),
    ],
)
def test_a_list_has_every_voter_that_stays_and_no_learner(listed, leaving, expected):
    urls = wanted([f"https://{host}:2379" for host in listed], ETCD, (), leaving)
    assert urls == [f"https://{host}:2379" for host in expected]


def test_only_the_override_for_events_is_changed():
    others = "coordination.k8s.io/leases#https://10.0.0.1:9,"
    flags = {"etcd-servers-overrides": (f"{others}/events#https://10.0.0.1:2379",)}
    old = Departure("e1", "10.0.0.1", "", events_member_id=0xA1)
    assert changes(flags, ETCD, ETCD, (), old) == {
        "etcd-servers-overrides": f"{others}/events#https://10.0.0.2:2379"
    }
