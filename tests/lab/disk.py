"""A host's disk: an overlay's upper layer over this machine's root, and plain data folders."""

import shutil
import uuid
from pathlib import Path

from tests.lab.image import THRIFT
from tests.lab.shell import run

# containerd cannot keep its own overlays on an overlay.
DATA_FOLDERS = ("containerd", "kubelet", "etcd")

# It reads the same files, in the same order, as the drop-in of kubeadm's Debian package.
KUBEADM_DROP_IN = """\
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/usr/local/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \\
  --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml \\
  $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
"""
UNITS = {
    "lab.target": "Wants=systemd-journald.service containerd.service kubelet.service sshd.service",
    "sysinit.target": "",
    "basic.target": "",
    "containerd.service": f"[Service]\nEnvironment={' '.join(THRIFT)}\nType=notify\n"
    "ExecStart=/usr/bin/containerd\nDelegate=yes\nKillMode=process\nRestart=always",
    "sshd.service": "[Service]\nRuntimeDirectory=sshd\n"
    "ExecStart=/usr/sbin/sshd -D -f /dev/null -h /etc/ssh/lab_host_key",
    "kubelet.service": "After=containerd.service\nStartLimitIntervalSec=0\n"
    "ConditionPathExists=/var/lib/kubelet/config.yaml\n"
    "[Service]\nExecStart=/usr/local/bin/kubelet\n"
    f"Environment={' '.join(THRIFT)}\nRestart=always\nRestartSec=1\n[Install]\nWantedBy=lab.target",
}
CONTAINERD = """\
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = true
disable_apparmor = true
cni.bin_dir = "/usr/lib/cni"
"""
CNI = (
    '{"cniVersion": "0.4.0", "name": "lab", "plugins": [{"type": "ptp",'
    ' "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]}'
)


def create(disk: Path) -> None:
    for folder in ("upper", *(f"data/{name}" for name in DATA_FOLDERS)):
        (disk / folder).mkdir(parents=True)


def clone(source: Path, target: Path) -> None:
    """Copies a disk that is not in use. Image layers never change, so links will do for them."""
    (target / "data").mkdir(parents=True)
    run("cp", "-a", source / "upper", target)
    run("cp", "-a", source / "data/kubelet", source / "data/etcd", target / "data")
    run("cp", "-al", source / "data/containerd", target / "data")
    for database in (target / "data/containerd").glob("*/*.db"):
        database.unlink()
        shutil.copy2(source / database.relative_to(target), database)


def install_system(root: Path, tools: Path) -> None:
    """Turns a view of this machine's root into a host on which only the lab's units start."""
    for folder in ("etc/systemd/system", "etc/kubernetes", "root/.kube"):
        shutil.rmtree(root / folder, ignore_errors=True)
    for target in ("sysinit", "basic"):
        shutil.rmtree(root / f"lib/systemd/system/{target}.target.wants", ignore_errors=True)
    for name, body in UNITS.items():
        _write(root / "etc/systemd/system" / name, f"[Unit]\nDefaultDependencies=no\n{body}\n")
    _write(root / "usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf", KUBEADM_DROP_IN)
    _write(root / "etc/default/kubelet", "KUBELET_EXTRA_ARGS=\n")
    (root / "etc/systemd/system/lab.target.wants").mkdir()
    (root / "etc/systemd/system/lab.target.wants/kubelet.service").symlink_to("../kubelet.service")
    for folder in ("etc/kubernetes/manifests", *(f"var/lib/{name}" for name in DATA_FOLDERS)):
        (root / folder).mkdir(parents=True, exist_ok=True)
    for program in (tools / "host-bin").iterdir():
        link = root / "usr/local/bin" / program.name
        link.unlink(missing_ok=True)
        link.symlink_to(program)
    pause = (tools / "pause-image").read_text()
    _write(root / "etc/containerd/config.toml", CONTAINERD.format(pause=pause))
    _write(root / "etc/cni/net.d/10-lab.conflist", CNI)
    _write(root / "etc/resolv.conf", "")
    _write(root / "etc/sudoers.d/ops", "ops ALL=(ALL) NOPASSWD: ALL\n")
    run("chroot", root, "useradd", "-m", "-p", "*", "-s", "/bin/bash", "ops")


def give_identity(root: Path, hostname: str) -> None:
    _write(root / "etc/hostname", hostname + "\n")
    _write(root / "etc/hosts", f"127.0.0.1 localhost {hostname}\n")
    _write(root / "etc/machine-id", uuid.uuid4().hex + "\n")


def admit(root: Path, keys: Path) -> None:
    _write(root / "home/ops/.ssh/authorized_keys", (keys / "id.pub").read_text())
    shutil.copy(keys / "host_key", root / "etc/ssh/lab_host_key")


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # it may be a link that leads out of the host's root
    path.write_text(text)
