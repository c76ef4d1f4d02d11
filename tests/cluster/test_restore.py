"""snapshot restore."""

import json

import pytest

from tests.etcd.loopback import loopback_cluster
from tests.lab.shell import in_parallel, run, wait_for

NODES = ("cp1", "cp2", "cp3")
ACCEPT = ("--accept", "data-loss")
ASIDE = "/var/lib/etcd/kubectl-etcd"


def save_between_two_writes(desk, file=None):
    file = file or desk.lab.site.state / "backup.db"
    desk.lab.kubectl("create", "configmap", "before")
    desk.change("snapshot", "save", file)
    desk.lab.kubectl("create", "configmap", "after")
    desk.lab.kubectl("delete", "configmap", "before")
    return file


def marks(desk):
    return desk.config_maps() & {"before", "after", "since"}


def assert_nothing_staged(desk, *hosts):
    for host in hosts:
        wait_for("the undoing", lambda h=host: not desk.lab[h].has(f"{ASIDE}/staging"), 30)
        assert not desk.lab[host].has("/var/lib/kubectl-etcd/tools")


@pytest.mark.every_release
@pytest.mark.lab(spares=0)
def test_every_member_goes_back_and_open_watchers_end_up_with_the_truth(desk):
    lab = desk.lab
    desk.add_worker("cp9")
    lab.etcdctl("cp1", "put", "/kubectl-etcd/operations/stale", '{"format": 99}')
    file = save_between_two_writes(desk)
    # The worker's kubelet is a real watcher, and nothing restarts it.
    desk.run_pod("later", "cp9", managed=False)
    assert lab["cp9"].runs("sleep")
    seen = lab.get("configmap", "after")["metadata"]["resourceVersion"]

    damaged = file.with_name("damaged.db")
    damaged.write_bytes(file.read_bytes().replace(b"before", b"befare"))
    assert "own hash" in desk.change("snapshot", "restore", damaged, *ACCEPT, code=2).err
    assert desk.refusals("snapshot", "restore", file).refusals == {"data-loss"}
    desk.change("snapshot", "restore", file, *ACCEPT, "--dry-run")
    assert not lab["cp1"].has(ASIDE)

    highest, old = desk.revision(), desk.members()
    done = desk.change("snapshot", "restore", file, *ACCEPT)
    assert marks(desk) == {"before"}
    assert "Warning" not in done.err
    assert desk.revision() > highest + 10**9
    assert not set(desk.members().values()) & set(old.values())
    stale = lab.etcdctl("cp2", "get", "any", f"--rev={highest + 10**9}", check=False)
    assert "compacted" in stale.stderr
    watch = f"/api/v1/configmaps?watch=1&timeoutSeconds=5&resourceVersion={seen}"
    assert json.loads(lab.kubectl("get", "--raw", watch).stdout)["object"]["code"] == 410
    assert wait_for("the worker to drop its pod", lambda: not lab["cp9"].runs("sleep"))
    desk.assert_control_plane(*NODES)
    assert "locked" not in desk.findings(*desk.pki)
    for host in NODES:
        assert "/configmaps/default/after" in lab[host].sh(
            f"grep -aoh /configmaps/default/after {ASIDE}/before-*/member/snap/db"
        )
    assert_nothing_staged(desk, *NODES)


@pytest.mark.slow
@pytest.mark.lab(spares=0)
def test_a_killed_restore_rolls_back_before_the_swap_and_continues_after_it(desk):
    lab = desk.lab
    words = ("snapshot", "restore", save_between_two_writes(desk), *ACCEPT, *desk.ssh)
    old = desk.members()
    with desk.started(*words) as running:
        running.until(r"\] Verify and stage")
        wait_for("staging", lambda: lab["cp3"].has(f"{ASIDE}/staging"), pause=0.05)
    assert_nothing_staged(desk, *NODES)
    with desk.started(*words) as running:
        running.until(r"\] Stop the control plane")
        wait_for("the stop", lambda: not lab["cp1"].runs("kubelet"), pause=0.01)
    for host in NODES:
        desk.wait_for_member(host)
    wait_for("the API", lambda: not lab.kubectl("get", "cm", "after", check=False).returncode)
    assert desk.members() == old

    # Only cp3 is held up, so that the run dies with two hosts swapped and one not.
    lab["cp3"].write("/usr/local/sbin/sync", "#!/bin/sh\ncase $2 in /etc/*) sleep 9; exit 1; esac")
    lab["cp3"].sh("chmod +x /usr/local/sbin/sync")
    with desk.started(*words) as running:
        running.until(r"\] Set the old data aside")
        wait_for(
            "two swaps", lambda: all(lab[h].sh(f"ls {ASIDE}/*/member || true") for h in NODES[:2])
        )
        lab["cp3"].sh("rm /usr/local/sbin/sync")
    lab["cp1"].power_off()
    lab.power_on("cp1")
    with desk.started(*words) as running:
        running.until(r"\] Wait until the API serves")
    wait_for("the API", lambda: not lab.kubectl("create", "cm", "since", check=False).returncode)
    assert "This does the rest" in desk.etcd(*words, "--yes").err
    assert marks(desk) == {"before", "since"}
    desk.assert_control_plane(*NODES)


@pytest.mark.slow
@pytest.mark.lab(spares=0)
def test_a_full_disk_or_another_clusters_snapshot_is_noticed_before_any_change(desk, tmp_path):
    lab, file = desk.lab, save_between_two_writes(desk)
    with loopback_cluster(tmp_path) as other:
        other.etcdctl(0, "snapshot", "save", tmp_path / "other.db")
    planned = desk.change("snapshot", "restore", tmp_path / "other.db", *ACCEPT, "--dry-run")
    assert "another cluster's snapshot" in planned.out

    desk.with_etcd_stopped(
        "cp3",
        "cp -a /var/lib/etcd/member /root/; mount -t tmpfs -o size=600m disk /var/lib/etcd; "
        "cp -a /root/member /var/lib/etcd/; fallocate -l 300m /var/lib/etcd/filler",
    )
    desk.wait_for_member("cp3")
    assert desk.refusals("snapshot", "restore", file, *ACCEPT).refusals == {"disk-space"}
    # Now it fills only as the snapshot is staged.
    lab["cp3"].sh(f"rm /var/lib/etcd/filler; mkdir {ASIDE}; mount -t tmpfs -o size=1m full {ASIDE}")
    old = desk.members()
    failed = desk.change("snapshot", "restore", file, *ACCEPT, code=1)
    assert "No space left" in failed.err
    assert (desk.members(), marks(desk)) == (old, {"after"})
    assert_nothing_staged(desk, *NODES)

    lab["cp3"].power_off()
    assert desk.refusals("snapshot", "restore", file, *ACCEPT).refusals == {"unfenced"}
    done = desk.change("snapshot", "restore", file, *ACCEPT, "--accept", "unfenced")
    assert marks(desk) == {"before"}
    lab.reinstall("cp4")
    desk.run_printed(done.out.splitlines()[-1], HOST="cp4")
    desk.assert_control_plane("cp1", "cp2", "cp4")


@pytest.mark.slow
@pytest.mark.every_release
@pytest.mark.lab(spares=0, custom=True)
def test_a_cluster_comes_back_from_a_file_on_a_host_when_every_disk_is_blank(desk):
    lab = desk.lab
    lab.kubectl("create", "secret", "generic", "kept", "--from-literal=word=sealed")
    file = save_between_two_writes(desk, "cp2:/root/backup.db")
    wipe = (
        "systemctl stop kubelet; pkill -KILL '^(etcd|kube-)'; sleep 1; rm -r /var/lib/etcd/member"
    )
    in_parallel(lambda host: lab[host].sh(wipe), NODES)
    lab.kubeconfig.rename(away := lab.kubeconfig.with_name("away"))
    desk.change("snapshot", "restore", file, *ACCEPT)
    away.rename(lab.kubeconfig)
    desk.wait_for_balancer()
    assert marks(desk) == {"before"}
    assert lab.get("secret", "kept")["data"] == {"word": "c2VhbGVk"}
    desk.assert_control_plane(*NODES)


@pytest.mark.slow
def test_a_restore_copes_with_lived_in_hosts_and_leaves_a_clone_alone(desk):
    lab, manifests = desk.lab, "/etc/kubernetes/manifests"
    for host in NODES:
        lab[host].sh(
            "usermod -s /bin/bash ops; echo 'echo Welcome; printf Hello' >~ops/.bashrc; "
            "echo 'echo \"no locale\" >&2' >>~ops/.bashrc"
        )
    assert "Welcome" in run(*lab.desk_command("ssh", "-F", lab.ssh_config, "cp2", "true")).stdout
    file = save_between_two_writes(desk, "cp2:/root/backup.db")
    restore = ("snapshot", "restore", file, *ACCEPT)
    assert desk.etcd("snapshot", "status", file, "-o", "json", *desk.ssh).json["revision"]

    lab["cp4"].sh("usermod -s /usr/sbin/nologin ops")
    said = desk.etcd("snapshot", "status", "cp4:/root/backup.db", *desk.ssh, code=1).err
    assert "account is currently not available" in " ".join(said.split())
    lab["cp4"].sh("usermod -s /bin/sh ops; systemctl stop kubelet")

    # cp4 becomes a copy of cp1's disk, at its own address.
    disk = lab["cp1"].sh("tar -czC / etc/kubernetes var/lib/etcd | base64 -w0")
    lab["cp4"].write("/root/disk", disk)
    lab["cp4"].sh(
        "base64 -d /root/disk | tar -xzC /; "
        f"sed -i s/{lab['cp1'].address}:/{lab['cp4'].address}:/g {manifests}/etcd.yaml"
    )
    clone = "find /etc/kubernetes /var/lib/etcd -type f | sort | xargs sha256sum"
    untouched = lab["cp4"].sh(clone)
    assert "wrong-host" in desk.refusals("recover", "--from", "cp4", *ACCEPT).refusals
    elsewhere = desk.kubeconfig(server="https://127.0.0.1:1")
    assert desk.refusals(*restore, *elsewhere).refusals == {"wrong-host"}
    named = ("--endpoints", lab["cp2"].address, "--dry-run")
    assert "snapshot on cp1, cp2 and cp3" in desk.change(*restore, *elsewhere, *named).out

    desk.judge = "cp2"  # the kubelet restarts etcd from the copy
    lab["cp1"].sh(f"cp {manifests}/etcd.yaml {manifests}/etcd.yaml.backup")
    lab["cp3"].write("/var/lib/etcd/member/kubectl-etcd.json", '{"format": 2}')
    refused = desk.refusals(*restore)
    assert refused.refusals == {"host-unfit", "locked"}
    for host, word in (("cp1", "mv"), ("cp3", "rm")):
        (cure,) = (line for line in refused.err.splitlines() if line.startswith(f"  {word} "))
        lab[host].sh(cure)
    wait_for("the API", lambda: not lab.kubectl("get", "cm", "after", check=False).returncode)
    desk.change(*restore)
    assert marks(desk) == {"before"}
    assert lab["cp4"].sh(clone) == untouched
    desk.assert_control_plane(*NODES)
