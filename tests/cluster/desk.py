"""The operator's workstation: the installed plugin, run through kubectl, and an outside judge."""

import contextlib
import json
import os
import queue
import re
import subprocess
import threading
import time
from dataclasses import dataclass

import yaml

from tests.lab import tools
from tests.lab.cluster import fresh_lab
from tests.lab.shell import run, wait_for
from tests.lab.templates import Layout
from tests.schemas import validated

PAUSE_IMAGE = "pause-image"


def refusals_in(text):
    return set(re.findall(r"Refused \(([a-z-]+)\)", text))


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def refusals(self):
        return refusals_in(self.err)

    @property
    def json(self):
        return validated(self.out)


class Running:
    """A command in the background. kubectl replaces itself with the plugin, so this is its ID."""

    def __init__(self, argv):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        argv = ["env", "--default-signal=INT", *argv]  # a shell's background job would ignore it
        self.process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, text=True, **pipes)
        self.output = ""
        self._lines = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        began = time.monotonic()
        for line in self.process.stdout:
            print(f"{time.monotonic() - began:5.1f} {line}", end="")
            self._lines.put(line)
        self._lines.put(None)

    def _next(self):
        line = self._lines.get(timeout=300)
        self.output += line or ""
        return line

    def until(self, pattern):
        while (line := self._next()) is not None:
            if re.search(pattern, line):
                return line.strip()
        raise AssertionError(f"the plugin ended without printing {pattern!r}")

    @property
    def refusals(self):
        return refusals_in(self.output)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def finish(self):
        while self._next() is not None:
            pass
        assert "Traceback" not in self.output
        return self.process.wait()


class Desk:
    def __init__(self, lab, plugin=None):
        """`plugin` is a folder with the plugin in its bin/."""
        self.lab = lab
        self._plugin = plugin
        self.ssh = ("--ssh-config", lab.ssh_config)
        self.pki = ("--pki-dir", lab.pki)
        self.judge = "cp1"
        self.workers = []

    @property
    def plugin(self):
        return self._plugin or tools.plugin()

    def _argv(self, words):
        print("\n$ kubectl etcd", *words)
        return self.lab.desk_command("kubectl", "etcd", *words, plugin=self.plugin)

    def etcd(self, *words, code=0):
        return self._outcome(run(*self._argv(words), check=False), code)

    def etcd_on(self, host, *words, code=0):
        """As root on a node, with no kubeconfig of its own."""
        print(f"\n{host}# kubectl etcd", *words)
        path = f"PATH={self.plugin}/bin:/usr/local/bin:/usr/sbin:/usr/bin"
        done = self.lab[host].run("env", path, "kubectl", "etcd", *words, check=False)
        return self._outcome(done, code)

    def _outcome(self, done, code):
        print(done.stderr + done.stdout, end="")
        assert "Traceback" not in done.stderr
        assert done.returncode == code
        return Outcome(done.returncode, done.stdout, done.stderr)

    def change(self, *words, code=0):
        return self.etcd(*words, "--yes", *self.ssh, code=code)

    def refusals(self, *words):
        """The guards that refuse a change, which must leave the membership as it was."""
        before = self.members()
        refused = self.change(*words, code=3)
        assert self.members() == before
        return refused

    @contextlib.contextmanager
    def started(self, *words):
        running = Running(self._argv((*words, "--yes")))
        try:
            yield running
        finally:
            running.kill()

    def kubeconfig(self, server=None, token=None):
        """The flags for a copy of admin.conf that differs in these."""
        config = yaml.safe_load(self.lab.kubeconfig.read_text())
        if server:
            config["clusters"][0]["cluster"]["server"] = server
        if token:
            config["users"][0]["user"] = {"token": token}
        path = self.lab.site.state / "other.conf"
        path.write_text(yaml.safe_dump(config))
        return ("--kubeconfig", path)

    def status(self, *flags):
        return self.etcd("status", "-o", "json", *flags).json

    def findings(self, *flags):
        return {finding["id"]: finding for finding in self.status(*flags)["findings"]}

    def etcdctl(self, *words):
        return json.loads(self.lab.etcdctl(self.judge, "-w", "json", *words).stdout)

    def members(self):
        """By etcdctl: each member's ID, under its name, or its peer URL if it has none."""
        listed = self.etcdctl("member", "list")["members"]
        return {
            m.get("name", m["peerURLs"][0]) + " (learner)" * m.get("isLearner", 0): f"{m['ID']:x}"
            for m in listed
        }

    def leader(self):
        leader = self.etcdctl("endpoint", "status")[0]["Status"]["leader"]
        return next(name for name, id_ in self.members().items() if id_ == f"{leader:x}")

    def make_leader(self, host):
        if (leader := self.leader()) != host:
            self.lab.etcdctl(leader, "move-leader", self.members()[host])

    def add_learner(self, host):
        """As a failed join leaves it. etcd takes no member until its peers have settled."""
        add = (
            "member",
            "add",
            host,
            "--learner",
            f"--peer-urls=https://{self.lab[host].address}:2380",
        )
        wait_for("etcd", lambda: self.lab.etcdctl(self.judge, *add, check=False).returncode == 0)

    def nodes(self):
        found = {node["metadata"]["name"]: node for node in self.lab.get("nodes")["items"]}
        return {name: node for name, node in found.items() if name not in self.workers}

    def add_worker(self, host):
        self.lab.reinstall(host)
        self.lab.join(host, self.judge, as_worker=True)
        self.workers.append(host)

    @contextlib.contextmanager
    def kubeadm_config(self, **changes):
        def store(text):
            patch = json.dumps({"data": {"ClusterConfiguration": text}})
            self.lab.kubectl("-n", "kube-system", "patch", "cm", "kubeadm-config", "-p", patch)

        before = self.config_map("kubeadm-config")["ClusterConfiguration"]
        store(yaml.safe_dump(yaml.safe_load(before) | changes) if changes else "")
        try:
            yield
        finally:
            store(before)

    def config_map(self, name, namespace="kube-system"):
        return self.lab.get("configmap", name, "-n", namespace)["data"]

    def extra_args(self, flag, value):
        is_map = self.lab.release.is_before_v1beta4
        return {"extraArgs": {flag: value} if is_map else [{"name": flag, "value": value}]}

    def check(self, *flags, code=0):
        """The findings by ID."""
        found = self.etcd("check", "-o", "json", *flags, code=code).json["findings"]
        return {finding["id"]: finding for finding in found}

    def run_service(self, name, replicas, seconds_to_start=0):
        """A workload that may run on any node, and of which a budget lets one pod go at a time."""
        container = {"name": "main", "image": (self.lab.tools / PAUSE_IMAGE).read_text()}
        if seconds_to_start:
            probe = {"exec": {"command": ["sleep", "0"]}, "timeoutSeconds": 30, "periodSeconds": 5}
            container["startupProbe"] = probe | {"initialDelaySeconds": seconds_to_start}
        selector = {"matchLabels": {"app": name}}
        spread = {
            "maxSkew": 1,
            "topologyKey": "kubernetes.io/hostname",
            "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": selector,
        }
        pod = {
            "tolerations": [{"key": "node-role.kubernetes.io/control-plane"}],
            "terminationGracePeriodSeconds": 1,
            "topologySpreadConstraints": [spread],
            "containers": [container],
        }
        template = {"metadata": {"labels": {"app": name}}, "spec": pod}
        spec = {"replicas": replicas, "selector": selector, "template": template}
        named = {"metadata": {"name": name}}
        self.lab.apply({"apiVersion": "apps/v1", "kind": "ReplicaSet", "spec": spec} | named)
        budget = {"spec": {"maxUnavailable": 1, "selector": selector}}
        self.lab.apply({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget"} | named | budget)
        self.wait_for_service(name)

    def wait_for_service(self, name):
        wait_for(name, lambda: self.lab.get("pdb", name)["status"]["disruptionsAllowed"], pause=1)

    def stop_etcd(self, host):
        self.lab[host].sh("mv /etc/kubernetes/manifests/etcd.yaml /root/")
        wait_for(f"etcd on {host} to stop", lambda: not self.lab[host].runs("etcd"))

    def config_maps(self):
        return {item["metadata"]["name"] for item in self.lab.get("configmaps")["items"]}

    def revision(self):
        return self.etcdctl("endpoint", "status")[0]["Status"]["header"]["revision"]

    def run_printed(self, command, **values):
        """As the plugin printed it, with these for its placeholders."""
        return self.change(*(values.get(word, word) for word in command.split()[2:]))

    def with_etcd_stopped(self, host, script):
        """The kubelet starts it again afterwards."""
        self.lab[host].sh(
            "systemctl stop kubelet; pkill -x etcd || true; "
            f"while pgrep -x etcd >/dev/null; do sleep 0.1; done; {script}; systemctl start kubelet"
        )

    def wait_for_member(self, host):
        wait_for(host, lambda: not self.lab.etcdctl(host, "member", "list", check=False).returncode)

    def raise_alarm(self, kind, host):
        """Through the JSON gateway, since etcdctl can only disarm."""
        body = {"action": "ACTIVATE", "memberID": str(int(self.members()[host], 16)), "alarm": kind}
        client = self.lab.pki / "etcd/healthcheck-client"
        tls = (
            "--cacert",
            self.lab.pki / "etcd/ca.crt",
            "--cert",
            f"{client}.crt",
            "--key",
            f"{client}.key",
        )
        url = f"https://{self.lab[self.judge].address}:2379/v3/maintenance/alarm"
        run(
            *self.lab.desk_command(
                "curl", "-sf", "--noproxy", "*", *tls, "-d", json.dumps(body), url
            )
        )

    def load(self, megabytes, keys=None):
        """Writes this much to so many keys, of which each keeps only its last megabyte."""
        value = os.urandom(500_000).hex()
        for number in range(megabytes):
            key = f"/ballast/{number % (keys or megabytes)}"
            if self.lab.etcdctl(self.judge, "put", key, stdin=value, check=False).returncode:
                return False
        return True

    def wait_for_balancer(self):
        """Until it has dropped a dead backend, so that the test's own kubectl calls are quick."""
        check = ("get", "--raw", "/readyz", "--request-timeout=0.8s")
        is_quick = lambda: self.lab.kubectl(*check, check=False).returncode == 0  # noqa: E731
        wait_for("the balancer", lambda: all(is_quick() for _ in range(4)))

    def run_pod(self, name, host, *, managed=True, volumes=()):
        container = {"name": "main", "image": (self.lab.tools / PAUSE_IMAGE).read_text()}
        spec = {
            "nodeSelector": {"kubernetes.io/hostname": host},
            "tolerations": [{"key": "node-role.kubernetes.io/control-plane"}],
            "terminationGracePeriodSeconds": 1,
            "containers": [container],
            "volumes": list(volumes),
        }
        pod = {"metadata": {"name": name, "labels": {"app": name}}, "spec": spec}
        replicas = {"selector": {"matchLabels": {"app": name}}, "template": pod}
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": name}}
        document = (
            owner | {"spec": replicas} if managed else {"apiVersion": "v1", "kind": "Pod"} | pod
        )
        # A pod is turned away until the controllers have made its service account.
        wait_for("the controllers", lambda: self.lab.get("serviceaccounts")["items"])
        self.lab.apply(document)
        ready = ("wait", "pod", "-l", f"app={name}", "--for=condition=Ready", "--timeout=5s")
        wait_for(f"pod {name}", lambda: self.lab.kubectl(*ready, check=False).returncode == 0)

    def forbid_eviction(self, app):
        spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": app}}}
        budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "spec": spec}
        self.lab.apply(budget | {"metadata": {"name": f"keep-{app}"}})

    def assert_control_plane(self, *hosts):
        """These, and no others, are healthy voters with a Node; nothing of the change remains."""
        self.judge = hosts[0]
        assert sorted(self.members()) == sorted(hosts)
        assert all(entry["health"] for entry in self.etcdctl("endpoint", "health", "--cluster"))
        nodes = self.nodes()
        assert sorted(nodes) == sorted(hosts)
        for node in nodes.values():
            assert "node-role.kubernetes.io/control-plane" in node["metadata"]["labels"]
            assert not node["spec"].get("unschedulable")
            server = f"--server=https://{node['status']['addresses'][0]['address']}:6443"
            assert self.lab.kubectl(server, "get", "--raw", "/readyz").stdout == "ok"
        assert self.lab.get("secrets", "-n", "kube-system")["items"] == []
        assert "kvs" not in self.etcdctl("get", "--prefix", "/kubectl-etcd/locks/")
        assert self.status(*self.pki)["operations"] == []
        assert self.lab.get("pods", "-A", "-l", "kubectl-etcd/host-access")["items"] == []

    def assert_erased(self, host, pki_dir="/etc/kubernetes/pki"):
        machine = self.lab[host]
        folders = f"/etc/kubernetes/manifests {pki_dir} /var/lib/etcd /var/lib/kubectl-etcd"
        assert (
            machine.sh(f"find {folders} /etc/kubernetes/*.conf -type f 2>/dev/null || true") == ""
        )
        assert not any(map(machine.runs, ("etcd", "kube-apiserver", "kubelet")))


@contextlib.contextmanager
def fresh_desk(nodes=3, spares=1, custom=False, has_endpoint=True, external=None):
    with fresh_lab(external or Layout(nodes, custom, has_endpoint), spares) as lab:
        desk = Desk(lab)
        desk.judge = external.members[0] if external else desk.judge
        yield desk
