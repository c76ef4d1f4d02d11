"""`status` against the six calls that tell the same, and again beside 5,000 workers."""

import json
from itertools import product

from tests.bench.measure import compare, cost_of
from tests.cluster.desk import fresh_desk
from tests.lab.shell import in_parallel

WARM_UP, RUNS, WORKERS = 5, 21, 5000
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


def in_turns(*commands):
    """The costs of each. The first rounds only warm things up."""
    rounds = [[cost_of(argv) for argv in commands] for _ in range(WARM_UP + RUNS)]
    return list(zip(*rounds[WARM_UP:], strict=True))


def status_at(desk):
    return desk.lab.desk_command("kubectl", "etcd", "status", plugin=desk.plugin)


def main():
    with fresh_desk(spares=0) as desk:
        sides = in_turns(status_at(desk), desk.lab.desk_command("sh", "-ec", SIX_CALLS))
        compare("status", *([cost.seconds for cost in side] for side in sides))
        with fresh_desk(spares=0) as crowded:
            # Thousands of Nodes that never report would keep the controllers busy.
            for lab, host in product((desk.lab, crowded.lab), ("cp1", "cp2", "cp3")):
                lab[host].sh("mv /etc/kubernetes/manifests/kube-[cs]*.yaml /root/")
            add_workers(crowded.lab)
            sides = in_turns(status_at(crowded), status_at(desk))
    for field, unit in (("seconds", " s"), ("megabytes", " MB")):
        figures = ([getattr(cost, field) for cost in side] for side in sides)
        compare(f"status with {WORKERS} workers", *figures, unit)
