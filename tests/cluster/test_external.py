"""External etcd: under systemd as Kubespray has it, and as static pods."""

import contextlib
import json
import sys
import threading
from pathlib import Path

import pytest
import yaml

from tests.lab.external import DEDICATED, SHARED, SSL_DIR, STATIC_PODS
from tests.lab.network import DESK_ADDRESS, address_of
from tests.lab.shell import in_parallel, run, wait_for
from tests.lab.witness import witness

EVENTS = 2383
LOSS = ("--accept", "data-loss")
MARGIN = ("--accept", "no-fault-tolerance")


def voters(desk, via, port=2379):
    listed = json.loads(desk.lab.etcdctl(via, "member", "list", "-w", "json", port=port).stdout)
    assert not any(member.get("isLearner") for member in listed["members"])
    return {member["name"]: member["clientURLs"][0] for member in listed["members"]}


def assert_members(desk, hosts, planes, has_events=False, address=address_of):
    """These are the healthy voters, and every list of members says so."""
    config = yaml.safe_load(desk.config_map("kubeadm-config")["ClusterConfiguration"])
    manifests = [
        desk.lab[p].sh("cat /etc/kubernetes/manifests/kube-apiserver.yaml") for p in planes
    ]
    commands = [yaml.safe_load(text)["spec"]["containers"][0]["command"] for text in manifests]
    flags = [dict(word.partition("=")[::2] for word in command) for command in commands]
    urls = sorted(f"https://{address(host)}:2379" for host in hosts)
    assert sorted(voters(desk, hosts[0]).values()) == urls
    assert sorted(config["etcd"]["external"]["endpoints"]) == urls
    assert all(sorted(own["--etcd-servers"].split(",")) == urls for own in flags)
    for host in hosts:
        desk.lab.etcdctl(host, "endpoint", "health")
    if has_events:
        urls = [url.replace(":2379", f":{EVENTS}") for url in urls]
        assert sorted(voters(desk, hosts[0], EVENTS).values()) == urls
        for own in flags:
            assert sorted(own["--etcd-servers-overrides"].partition("#")[2].split(";")) == urls
    assert sorted(desk.nodes()) == sorted(planes)


@contextlib.contextmanager
def writing_to_etcd(desk, host):
    """Fails if etcd refuses a write, or loses one."""
    outcomes, is_over = [], threading.Event()

    def write():
        while not is_over.wait(0.2):
            put = ("put", f"/ledger/{len(outcomes)}", "x")
            outcomes.append(desk.lab.etcdctl(host, *put, check=False).stderr)

    (writer := threading.Thread(target=write)).start()
    try:
        yield
    finally:
        is_over.set()
        writer.join()
    print(f"etcd: {len(outcomes)} writes, {len(list(filter(None, outcomes)))} refused")
    assert set(outcomes) == {""}
    stored = desk.lab.etcdctl(host, "get", "--prefix", "/ledger/", "--keys-only").stdout.split()
    assert len(stored) == len(outcomes)


def inventory_behind_a_bastion(desk, hosts, etcd):
    """Only the bastion answers SSH from the desk."""
    lab, state = desk.lab, desk.lab.site.state
    in_parallel(lab.reinstall, ["cp9", *(host for host in hosts if not lab[host].is_on)])
    for host in hosts:
        lab[host].sh(f"iptables -A INPUT -s {DESK_ADDRESS} -p tcp --dport 22 -j REJECT")
    lines = [f"{host} ansible_host={address_of(host)} ip={address_of(host)}" for host in hosts]
    lines += [f"bastion ansible_host={address_of('cp9')}", "[all:vars]", "ansible_user=ops"]
    lines += [f"ansible_ssh_private_key_file={state / 'id'}"]
    lines += [f"ansible_ssh_common_args=-F /dev/null -o UserKnownHostsFile={state / 'known_hosts'}"]
    lines += ["[kube-master]", *DEDICATED.planes, "[etcd]", *etcd]
    (path := state / "hosts.ini").write_text("\n".join(lines) + "\n")
    listed = run(Path(sys.executable).with_name("ansible-inventory"), "-i", path, "--list").stdout
    (saved := path.with_suffix(".json")).write_text(listed)
    return ("--inventory", saved)


@pytest.mark.every_release
@pytest.mark.lab(external=DEDICATED, spares=0)
def test_one_member_grows_to_three_through_a_bastion_and_etcd_refuses_no_write(desk):
    lab, members = desk.lab, ("cp5", "cp6", "cp7")
    inventory = inventory_behind_a_bastion(desk, ("cp1", "cp2", *members), ("cp5", "cp6"))
    assert "add cp6" in desk.check(*inventory)["inventory-drift"]["fix"]
    with witness(lab) as testimony, writing_to_etcd(desk, "cp5"):
        done = desk.etcd("add", "cp6", "cp7", "--yes", *inventory)
    assert testimony.lost == []
    assert_members(desk, members, DEDICATED.planes, has_events=True)
    assert sorted(voters(desk, "cp7", EVENTS)) == [f"etcd{n}-events" for n in (1, 2, 3)]
    assert done.out.splitlines()[-1] == "  [etcd] add cp7 etcd_member_name=etcd3"
    environment = lab["cp7"].sh("cat /etc/etcd.env")
    assert "ETCD_ELECTION_TIMEOUT=5000\n" in environment
    assert f"ETCDCTL_CERT={SSL_DIR}/admin-cp7.pem\n" in environment
    names = lab["cp7"].sh(f"openssl x509 -noout -ext subjectAltName -in {SSL_DIR}/member-cp7.pem")
    assert ("etcd.kube-system.svc" in names, address_of("cp5") in names) == (True, False)
    (events,) = (status := desk.status(*inventory))["otherClusters"]
    assert (events["purpose"], events["quorum"]["healthy"]) == ("events", 3)
    assert [member["host"] for member in status["members"]] == list(members)
    assert status["findings"] == []

    # The first host of the inventory is the one that dies.
    lab["cp5"].power_off()
    desk.wait_for_member("cp6")
    assert "quorum" in desk.etcd("remove", "cp6", "--yes", *MARGIN, *inventory, code=3).refusals
    done = desk.etcd("remove", "cp5", "--yes", *inventory)
    assert "[etcd] give cp6 etcd_member_name=etcd2" in done.out
    assert_members(desk, members[1:], DEDICATED.planes, has_events=True)


@pytest.mark.slow
@pytest.mark.lab(external=DEDICATED, spares=1)
def test_a_member_behind_nat_is_rolled_back_added_and_outlives_the_first(desk):
    lab, state, public = desk.lab, desk.lab.site.state, "10.77.1.13"
    for host in DEDICATED.hosts:
        lab[host].sh(f"ip route add {public} via {address_of('cp3')}")
    for chain in ("PREROUTING", "OUTPUT"):
        lab["cp3"].sh(f"iptables -t nat -A {chain} -d {public} -j DNAT --to {address_of('cp3')}")
    hosts = {
        h: {"ip": address_of(h), "ansible_host": address_of(h)} for h in (*DEDICATED.hosts, "cp3")
    }
    hosts["cp3"]["access_ip"] = public
    listing = {
        "_meta": {"hostvars": hosts},
        "etcd": ["cp5", "cp3"],
        "kube_control_plane": ["cp1", "cp2"],
    }
    (state / "hosts.json").write_text(json.dumps(listing))
    inventory = ("--inventory", state / "hosts.json")

    lab["cp3"].write(
        "/etc/systemd/system/etcd.service.d/x.conf", "[Service]\nEnvironment=ETCD_MAX_WALS=x\n"
    )
    failed = desk.change("add", "cp3", "--timeout", "15s", *inventory, code=1)
    assert "taken out again" in failed.err
    assert list(voters(desk, "cp5")) == ["etcd1"]
    assert lab["cp3"].sh(f"ls -A {SSL_DIR} /etc/etcd.env 2>/dev/null | grep -v : || true") == ""
    lab["cp3"].sh("rm -r /etc/systemd/system/etcd.service.d")

    words = ("replace", "cp5", "--with", "cp3", *MARGIN, *inventory)
    for line in ("is a learner", "cp1's API server$", r"\] Remove member .*events"):
        with desk.started(*words, *desk.ssh) as running:
            running.until(line)
    desk.change(*words)
    assert_members(desk, ["cp3"], DEDICATED.planes, has_events=True, address=lambda _: public)
    assert f"LISTEN_PEER_URLS=https://{address_of('cp3')}:2380" in lab["cp3"].sh(
        "cat /etc/etcd.env"
    )
    assert (
        lab["cp5"].sh(f"find {SSL_DIR} /var/lib/etcd* /etc/etcd* -type f 2>/dev/null || true") == ""
    )
    assert not lab["cp5"].runs("etcd")


@pytest.mark.slow
@pytest.mark.lab(external=DEDICATED, spares=1)
def test_external_etcd_is_defragmented_restored_and_recovered_with_its_events(desk):
    lab, file = desk.lab, desk.lab.site.state / "backup.db"
    desk.change("add", "cp3")
    desk.load(8, keys=1)
    done = desk.change("defrag", "--compact")
    assert "Compact: drop all past revisions (events)" in done.err
    assert done.err.count("] Defragment") >= 2
    lab.kubectl("create", "configmap", "before")
    desk.change("snapshot", "save", file)
    lab.kubectl("create", "configmap", "after")
    assert "Warning" not in desk.change("snapshot", "restore", file, *LOSS).err
    assert desk.config_maps() & {"before", "after"} == {"before"}

    lab["cp5"].power_off()
    done = desk.change("recover", "--from", "cp3", *LOSS, "--accept", "unfenced")
    lab.kubectl("create", "configmap", "recovered")
    assert lab.get("events", "-A")["items"]
    lab.reinstall("cp4")
    desk.run_printed(done.out.splitlines()[-1], HOST="cp4")
    assert_members(desk, ["cp3", "cp4"], DEDICATED.planes, has_events=True)


@pytest.mark.slow
@pytest.mark.lab(external=SHARED)
def test_a_host_with_both_roles_is_replaced_by_one_command_or_gives_up_one(desk):
    lab = desk.lab
    assert [(m["name"], m["node"]) for m in desk.status(*desk.ssh)["members"]] == [
        (f"etcd{n}", f"cp{n}") for n in (1, 2, 3)
    ]
    desk.change("move-leader", "cp3")
    with witness(lab) as testimony:
        desk.change("replace", "cp3", "--with", "cp4")
    assert testimony.lost == []
    assert_members(desk, ("cp1", "cp2", "cp4"), ("cp1", "cp2", "cp4"))
    desk.assert_erased("cp3")

    (pid,) = lab["cp2"].outer_pids("etcd")
    desk.change("remove", "cp2", "--role", "control-plane")
    assert (lab["cp2"].outer_pids("etcd"), lab["cp2"].runs("kubelet")) == ([pid], False)
    assert "Nothing to do" in desk.change("remove", "cp2", "--role", "control-plane").out
    desk.change("remove", "cp4", "--role", "etcd", *MARGIN)
    assert not lab["cp4"].runs("etcd")
    assert_members(desk, ("cp1", "cp2"), ("cp1", "cp4"))
    assert {"certificate-san", "stale-endpoint", "not-checked"}.isdisjoint(desk.check(*desk.ssh))


@pytest.mark.slow
@pytest.mark.lab(external=STATIC_PODS)
def test_static_pods_are_replaced_repointed_and_recovered(desk):
    lab = desk.lab
    assert desk.change("remove", "infra0", *MARGIN, code=3).refusals == {"last-key"}
    desk.change("replace", "infra0", "--with", "cp2")
    assert_members(desk, ("cp2", "cp6", "cp7"), ["cp1"])
    desk.assert_erased("cp5")

    # As an operator would without the plugin.
    desk.judge = "cp2"
    wait_for(
        "etcd",
        lambda: (
            not lab.etcdctl(
                "cp2", "member", "remove", desk.members()["infra2"], check=False
            ).returncode
        ),
    )
    desk.run_printed(desk.findings(*desk.ssh)["stale-endpoint"]["fix"])
    assert_members(desk, ("cp2", "cp6"), ["cp1"])

    lab["cp6"].sh("systemctl stop kubelet; pkill -KILL -x etcd")
    done = desk.change("recover", "--from", "cp2", *LOSS)
    lab.kubectl("create", "configmap", "recovered")
    desk.run_printed(done.out.splitlines()[-1])
    assert_members(desk, ("cp2", "cp6"), ["cp1"])


@pytest.mark.slow
@pytest.mark.lab(external=STATIC_PODS, spares=0)
def test_a_recovery_finds_an_api_server_with_a_prefix_of_its_own_and_edits_its_copy_too(desk):
    lab, manifest = desk.lab, "/etc/kubernetes/manifests/kube-apiserver.yaml"
    prefix = "s,^\\( *\\)- --etcd-servers=.*,&\\n\\1- --etcd-prefix=/clusters/a,"
    lab["cp1"].sh(
        f"systemctl stop kubelet; pkill -KILL -x kube-apiserver; sed -i '{prefix}' {manifest}; "
        f"cp {manifest} {manifest}.backup"
    )
    lab.etcdctl("cp5", "del", "--prefix", "/registry/")
    lab["cp1"].sh("systemctl start kubelet")
    pod = ("get", "--keys-only", "/clusters/a/pods/kube-system/kube-apiserver-cp1")
    wait_for("the mirror pod", lambda: lab.etcdctl("cp5", *pod).stdout.strip(), 180)

    for host in ("cp6", "cp7"):
        lab[host].sh("systemctl stop kubelet; pkill -KILL -x etcd")
    wait_for("no leader", lambda: "no leader" in lab.etcdctl("cp5", "endpoint", "status").stdout)
    desk.change("recover", "--from", "cp5", *LOSS)
    lists = lab["cp1"].sh(f"grep -ho 'etcd-servers=.*' {manifest}*").split()
    assert lists == [f"etcd-servers=https://{address_of('cp5')}:2379"] * 2
