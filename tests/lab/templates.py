"""Saved disks: a blank host, and whole clusters built once with kubeadm."""

import datetime
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.lab import disk, tools
from tests.lab.machine import Machine
from tests.lab.network import ENDPOINT, HOST_NAMES
from tests.lab.premises import Site, temporary_site
from tests.lab.shell import cached, digest, in_parallel, run, wait_for
from tests.lab.tools import Release

ENCRYPTION_FILE = "/etc/kubernetes/encryption/config.yaml"
AUDIT_POLICY_FILE = "/etc/kubernetes/audit-policy.yaml"
CUSTOM_FILES = {
    ENCRYPTION_FILE: {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "EncryptionConfiguration",
        "resources": [
            {
                "resources": ["secrets"],
                "providers": [{"aescbc": {"keys": [{"name": "lab", "secret": "A" * 43 + "="}]}}],
            }
        ],
    },
    AUDIT_POLICY_FILE: {
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "rules": [{"level": "Metadata", "resources": [{"resources": ["secrets"]}]}],
    },
}


@dataclass(frozen=True)
class Layout:
    """`custom` has ECDSA keys in another folder, encryption at rest and an audit policy."""

    nodes: int = 3
    custom: bool = False
    has_endpoint: bool = True

    @property
    def pki_dir(self) -> str:
        return "/etc/kubernetes/ssl" if self.custom else "/etc/kubernetes/pki"


def _key(release: Release) -> str:
    # The month is in the key so that saved certificates never come near their end.
    sources = digest([Path(__file__), Path(disk.__file__)])
    return f"{tools.kubernetes(release).name[-10:]}-{sources}-{datetime.date.today():%Y%m}"


def blank_disk(release: Release) -> Path:
    def build(out: Path) -> None:
        with temporary_site() as site:
            site.switch.start()
            machine = site["cp1"]
            disk.create(machine.disk)
            machine.power_on(tools.kubernetes(release))
            for archive in (tools.kubernetes(release) / "images").iterdir():
                machine.run("ctr", "-n", "k8s.io", "images", "import", archive)
            machine.power_off()
            (machine.disk / "upper/etc/hostname").unlink()  # each clone gets its own identity
            disk.clone(machine.disk, out)

    return cached(f"blank-{release.kubernetes}", _key(release), build)


def cluster_disks(release: Release, layout: Layout) -> Path:
    """A folder with a disk for each node, `admin.conf` and a copy of the PKI."""

    def build(out: Path) -> None:
        blank = blank_disk(release)
        with temporary_site() as site:
            site.switch.start()
            machines = [site[name] for name in HOST_NAMES[: layout.nodes]]
            for machine in machines:
                disk.clone(blank, machine.disk)
            in_parallel(lambda machine: machine.power_on(tools.kubernetes(release)), machines)
            _run_kubeadm(machines, release, layout)
            _save(site, layout, out)

    name = f"cluster-{release.kubernetes}-{layout.nodes}{'-custom' * layout.custom}"
    name += "" if layout.has_endpoint else "-no-endpoint"
    return cached(name, _key(release), build)


def _run_kubeadm(machines: list[Machine], release: Release, layout: Layout) -> None:
    first = machines[0]
    for machine in machines if layout.custom else ():
        for path, document in CUSTOM_FILES.items():
            machine.write(path, json.dumps(document))
    first.write("/root/init.yaml", "\n---\n".join(map(json.dumps, _config(release, layout))))
    output = first.sh("kubeadm init --config /root/init.yaml --upload-certs")
    commands = output.replace("\\\n", "").splitlines()
    for machine in machines[1:]:
        machine.sh(next(c for c in commands if "kubeadm join" in c and "--control-plane" in c))

    kubectl = "kubectl --kubeconfig /etc/kubernetes/admin.conf -n kube-system"
    pods = " ".join(f"pod/{kind}-{m.name}" for m in machines for kind in ("etcd", "kube-apiserver"))
    ready = f"{kubectl} wait --for=condition=Ready --timeout=5s {pods}"
    wait_for("the pods", lambda: first.run("sh", "-c", ready, check=False).returncode == 0, 180)
    first.sh(f"{kubectl} delete secret --field-selector type=bootstrap.kubernetes.io/token")
    first.sh(f"{kubectl} delete secret --ignore-not-found kubeadm-certs")


def _save(site: Site, layout: Layout, out: Path) -> None:
    site.power_off()
    for machine in site.machines():
        disk.clone(machine.disk, out / machine.name)
    root = site["cp1"].disk / "upper"
    run("cp", root / "etc/kubernetes/admin.conf", out)
    run("cp", "-r", root / layout.pki_dir[1:], out / "pki")


def _config(release: Release, layout: Layout) -> list[dict[str, Any]]:
    api = "kubeadm.k8s.io/" + ("v1beta3" if release.is_before_v1beta4 else "v1beta4")
    cluster = {
        "apiVersion": api,
        "kind": "ClusterConfiguration",
        "clusterName": "lab",
        "kubernetesVersion": f"v{release.kubernetes}",
        "controlPlaneEndpoint": ENDPOINT if layout.has_endpoint else "",
        "certificatesDir": layout.pki_dir,
        "imageRepository": tools.IMAGE_REPOSITORY,
        "etcd": {"local": {"imageTag": tools.etcd_tag(release)}},
    }
    kubelet = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "cgroupDriver": "cgroupfs",
        "failSwapOn": False,
        # The disk is the outer machine's, and images cannot be pulled again.
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%"},
        # Root may lack CAP_SYS_RESOURCE here.
        "featureGates": {"KubeletInUserNamespace": True},
    }
    return [
        {"apiVersion": api, "kind": "InitConfiguration", "skipPhases": ["addon"]},
        cluster | (_customisation(release) if layout.custom else {}),
        kubelet,
    ]


def _customisation(release: Release) -> dict[str, Any]:
    flags = {
        "encryption-provider-config": ENCRYPTION_FILE,
        "audit-policy-file": AUDIT_POLICY_FILE,
        "audit-log-path": "/var/log/audit-lab/audit.log",
    }
    mounts = {
        "encryption": ("/etc/kubernetes/encryption", "DirectoryOrCreate"),
        "audit-policy": (AUDIT_POLICY_FILE, "File"),
        "audit-log": ("/var/log/audit-lab", "DirectoryOrCreate"),
    }
    volumes = [
        {"name": name, "hostPath": path, "mountPath": path, "pathType": kind}
        for name, (path, kind) in mounts.items()
    ]
    if release.is_before_v1beta4:
        server = {"extraArgs": flags, "extraVolumes": volumes}
        return {"apiServer": server, "featureGates": {"PublicKeysECDSA": True}}
    listed = [{"name": name, "value": value} for name, value in flags.items()]
    server = {"extraArgs": listed, "extraVolumes": volumes}
    return {"apiServer": server, "encryptionAlgorithm": "ECDSA-P256"}
