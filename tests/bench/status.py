"""`status` against the six calls that tell the same, and again beside 5,000 workers."""

import json

from tests.bench.measure import compare, cost_of
from tests.cluster.desk import fresh_desk
from tests.lab.shell import in_parallel

RUNS, WORKERS = 9, 5000
SIX_CALLS = """
kubectl get nodes
kubectl -n kube-system get pods -l component=etcd
kubectl -n kube-system get configmap kubeadm-config -o yaml
pki=/etc/kubernetes/pki/etcd
for call in "member list" "endpoint status --cluster" "endpoint health --cluster"; do
  kubectl -n kube-system exec etcd-cp1 -- etcdctl --cacert $pki/ca.crt \\
    --cert $pki/healthcheck-client.crt --key $pki/healthcheck-client.key $call
done
"""


def add_workers(lab):
    """Only their Nodes."""

    def create(numbers):
        nodes = [
            {"apiVersion": "v1", "kind": "Node", "metadata": {"name": f"w{n}"}} for n in numbers
        ]
        document = json.dumps({"apiVersion": "v1", "kind": "List", "items": nodes})
        lab.kubectl("create", "--validate=false", "-f", "-", stdin=document)

    in_parallel(create, (range(start, WORKERS, 8) for start in range(8)))


def main():
    with fresh_desk(spares=0) as desk:
        lab = desk.lab
        plugin = lab.desk_command("kubectl", "etcd", "status", plugin=desk.plugin)
        by_hand = lab.desk_command("sh", "-ec", SIX_CALLS)
        runs = [(cost_of(plugin), cost_of(by_hand)) for _ in range(RUNS + 1)][1:]
        compare("status", *([cost.seconds for cost in side] for side in zip(*runs, strict=True)))
        # Thousands of Nodes that never report would keep the controllers, and this machine, busy.
        for host in ("cp1", "cp2", "cp3"):
            lab[host].sh("mv /etc/kubernetes/manifests/kube-[cs]*.yaml /root/")
        alone = [cost_of(plugin) for _ in range(RUNS + 3)][3:]
        add_workers(lab)
        crowded = [cost_of(plugin) for _ in range(RUNS + 3)][3:]
        for field, unit in (("seconds", " s"), ("megabytes", " MB")):
            sides = ([getattr(cost, field) for cost in side] for side in (crowded, alone))
            compare(f"status with {WORKERS} workers", *sides, unit)
