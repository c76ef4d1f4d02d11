"""What people do to a node over the years, by hand and in no ConfigMap."""

import json
from functools import partial
from typing import Any

import yaml

from tests.lab.cluster import Lab
from tests.lab.shell import wait_for

MANIFESTS = "/etc/kubernetes/manifests"
AUDIT_POLICY = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "None"}]}
ETCD_PATCH = "spec:\n  containers:\n  - name: etcd\n    resources: {requests: {memory: 300Mi}}\n"


def tune(lab: Lab, name: str) -> None:
    host = lab[name]
    extra = f"--node-ip={host.address} --system-reserved=cpu=50m,memory=64Mi"
    host.write("/etc/default/kubelet", f'KUBELET_EXTRA_ARGS="{extra}"\n')
    host.sh("""
mkdir -p /etc/systemd/system/kubelet.service.d /etc/kubernetes/patches /etc/kubernetes/audit
printf '[Service]\\nEnvironment=GOGC=80\\n' >/etc/systemd/system/kubelet.service.d/30-gc.conf
sed -i 's/ARGS="/&--max-pods=150 /' /var/lib/kubelet/kubeadm-flags.env
echo 'containerLogMaxSize: 50Mi' >>/var/lib/kubelet/config.yaml
""")
    host.write("/etc/kubernetes/patches/etcd+strategic.yaml", ETCD_PATCH)
    host.write("/etc/kubernetes/audit/policy.yaml", json.dumps(AUDIT_POLICY))
    host.sh("systemctl stop kubelet; systemctl daemon-reload")

    etcd, own = _manifest(lab, name, "etcd")
    own["env"] = [{"name": "ETCD_AUTO_COMPACTION_RETENTION", "value": "8"}]
    own["resources"]["requests"]["memory"] = "300Mi"
    own["command"].append("--quota-backend-bytes=4294967296")
    own["command"] = [
        f"{word},http://{host.address}:2381" if "listen-metrics-urls" in word else word
        for word in own["command"]
    ]
    host.write(f"{MANIFESTS}/etcd.yaml", yaml.safe_dump(etcd))

    api_server, own = _manifest(lab, name, "kube-apiserver")
    own["command"] += ["--audit-policy-file=/etc/audit/policy.yaml", "--audit-log-path=-"]
    own["volumeMounts"].append({"name": "audit", "mountPath": "/etc/audit", "readOnly": True})
    folder = {"path": "/etc/kubernetes/audit", "type": "Directory"}
    api_server["spec"]["volumes"].append({"name": "audit", "hostPath": folder})
    host.write(f"{MANIFESTS}/kube-apiserver.yaml", yaml.safe_dump(api_server))

    scheduler, own = _manifest(lab, name, "kube-scheduler")
    own["command"].append("--profiling=false")
    host.write(f"{MANIFESTS}/kube-scheduler.yaml", yaml.safe_dump(scheduler))

    lab.kubectl("annotate", "node", name, "example.com/owner=platform")
    lab.kubectl("label", "node", name, "example.com/tier=gold")
    lab.kubectl("label", "nodes", "--all", "--overwrite", "topology.kubernetes.io/region=north")
    host.sh("systemctl start kubelet")

    def runs(pattern: str) -> bool:
        return host.run("pgrep", "-f", pattern, check=False).returncode == 0

    for pattern in ("^etcd .*quota-backend", "^kube-apiserver .*audit-policy"):
        wait_for(pattern, partial(runs, pattern))
    lab.wait_until_serving(name)


def _manifest(lab: Lab, name: str, component: str) -> tuple[Any, Any]:
    pod = yaml.safe_load(lab[name].sh(f"cat {MANIFESTS}/{component}.yaml"))
    return pod, pod["spec"]["containers"][0]
