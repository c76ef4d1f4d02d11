"""One cluster that trial after trial changes, and the truth about it as seen from outside."""

import json

from tests.lab.network import HOST_NAMES, address_of
from tests.lab.shell import run, wait_for

NAMES = {address_of(name): name for name in HOST_NAMES}
POOL, WORKER = HOST_NAMES[:5], "cp9"


class Ground:
    def __init__(self, desk):
        self.desk, self.lab = desk, desk.lab
        self.nodes = POOL[:3]
        # Hosts that are off or unplugged.
        self.down = set()
        desk.add_worker(WORKER)
        desk.run_service("shop", replicas=4)

    def spare(self):
        host = next(name for name in POOL if name not in self.nodes)
        machine = self.lab[host]
        if not machine.is_on or machine.has("/etc/kubernetes/kubelet.conf"):
            self.lab.reinstall(host)
        return host

    def listing(self):
        """By the peer port, which answers without quorum: each host's member, and if it votes."""
        pki = self.lab.pki / "etcd"
        tls = ("--cacert", pki / "ca.crt", "--cert", pki / "healthcheck-client.crt")
        curl = ("curl", "-sf", "-m2", "--http1.1", *tls, "--key", pki / "healthcheck-client.key")

        def ask():
            for host in (h for h in (self.desk.judge, *POOL) if self.is_up(h)):
                url = f"https://{address_of(host)}:2380/members"
                if (done := run(*self.lab.desk_command(*curl, url), check=False)).returncode == 0:
                    return json.loads(done.stdout)
            return None

        return {
            NAMES[member["peerURLs"][0].split("/")[2].split(":")[0]]: member
            for member in wait_for("a member's list", ask)
        }

    def is_up(self, host):
        return host not in self.down and self.lab[host].is_on

    def voters(self):
        return {host for host, member in self.listing().items() if not member.get("isLearner")}

    def has_quorum(self):
        voters = self.voters()
        return len(voters - self.down) > len(voters) // 2

    def may_evict(self):
        def allowed():
            path = "/apis/policy/v1/namespaces/default/poddisruptionbudgets/shop"
            done = self.lab.kubectl("get", "--raw", path, "--request-timeout=3s", check=False)
            return None if done.returncode else json.loads(done.stdout)["status"]

        return bool(wait_for("the budget", allowed)["disruptionsAllowed"])

    def choose_judge(self, *avoid):
        self.desk.judge = next(h for h in self.nodes if self.is_up(h) and h not in avoid)

    def take_down(self, host, *, power):
        self.down.add(host)
        self.lab[host].power_off() if power else self.lab[host].unplug()

    def bring_back(self):
        for host in sorted(self.down):
            self.lab[host].plug_in() if self.lab[host].is_on else self.lab.power_on(host)
        self.down.clear()

    def wait_until_healthy(self):
        def is_healthy():
            hosts = self.voters()
            reads = (
                self.lab.etcdctl(h, "get", "x", "--command-timeout=2s", check=False) for h in hosts
            )
            ready = self.lab.kubectl("get", "--raw", "/readyz", "--request-timeout=2s", check=False)
            return all(done.returncode == 0 for done in (*reads, ready))

        wait_for("every voter", is_healthy, 180, pause=1)
