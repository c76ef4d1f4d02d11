"""Fetches and builds what a lab runs: system packages, Kubernetes, etcd and the plugin."""

import functools
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.lab import image
from tests.lab.shell import PROJECT, LabError, cached, digest, exclusively, run

GO_MODULES = Path(__file__).with_name("go")
IMAGE_REPOSITORY = "images.invalid"
PACKAGES = [
    "conntrack",
    "containerd",
    "containernetworking-plugins",
    "curl",
    "ethtool",
    "haproxy",
    "iproute2",
    "iptables",
    "nftables",
    "openssh-client",
    "openssh-server",
    "procps",
    "socat",
    "sudo",
    "systemd",
]
ETCD_PROGRAMS = {
    "etcd": "go.etcd.io/etcd/server/v3",
    "etcdctl": "go.etcd.io/etcd/etcdctl/v3",
    "etcdutl": "go.etcd.io/etcd/etcdutl/v3",
}


@dataclass(frozen=True)
class Release:
    kubernetes: str
    etcd: str

    @property
    def is_before_v1beta4(self) -> bool:
        return int(self.kubernetes.split(".")[1]) < 31


RELEASES = {"1.34": Release("1.34.3", "3.6"), "1.30": Release("1.30.3", "3.5")}


def chosen_release() -> Release:
    name = os.environ.get("LAB_RELEASE", "1.34")
    if name not in RELEASES:
        raise LabError(f"LAB_RELEASE is {name!r}; the lab has {' and '.join(RELEASES)}")
    return RELEASES[name]


def _require(program: str, purpose: str) -> None:
    if not shutil.which(program):
        raise LabError(f"the lab needs `{program}` on PATH {purpose}")


def check_machine() -> None:
    if os.geteuid() != 0:
        raise LabError("the lab needs root, for namespaces and mounts; `make test-core` does not")
    _require("micromamba", "to fetch Kubernetes from conda-forge")
    _require("apt-get", "to install containerd, systemd and sshd")


@functools.cache
def install_packages() -> None:
    with exclusively("packages"):
        states = run("dpkg-query", "-Wf", "${db:Status-Status}\n", *PACKAGES, check=False).stdout
        if states.split().count("installed") < len(PACKAGES):
            quiet = {"DEBIAN_FRONTEND": "noninteractive"}
            run("apt-get", "update", "-qq")
            run("apt-get", "install", "-yqq", "--no-install-recommends", *PACKAGES, env=quiet)


def go_programs(module: str, programs: dict[str, str]) -> Path:
    def build(out: Path) -> None:
        _require("go", f"to build {module}")
        for name, package in programs.items():
            command = ("go", "build", "-ldflags=-s -w", "-o", out / name, package)
            run(*command, cwd=GO_MODULES / module, env={"CGO_ENABLED": "0"})

    return cached(module, digest((GO_MODULES / module).glob("go.*")), build)


def etcd_programs(release: Release) -> Path:
    return go_programs(f"etcd-{release.etcd}", ETCD_PROGRAMS)


def etcd_tag(release: Release) -> str:
    return run(etcd_programs(release) / "etcd", "--version").stdout.split()[2] + "-0"


@functools.cache
def kubernetes(release: Release) -> Path:
    """A folder with `bin/` for the desk, `host-bin/` for hosts, and `images/`."""
    key = digest([Path(__file__), Path(image.__file__), *GO_MODULES.glob("*/go.sum")])
    return cached(f"kubernetes-{release.kubernetes}", key, lambda out: _assemble(release, out))


def _assemble(release: Release, out: Path) -> None:
    conda = _conda_kubernetes(release.kubernetes) / "env/bin"
    etcd = [etcd_programs(release) / name for name in ETCD_PROGRAMS]
    on_hosts = [conda / name for name in ("kubeadm", "kubectl", "kubelet")]
    if release.is_before_v1beta4:  # kubeadm calls crictl until 1.31
        crictl = go_programs("crictl", {"crictl": "sigs.k8s.io/cri-tools/cmd/crictl"})
        on_hosts.append(crictl / "crictl")
    for folder, programs in {"bin": [conda / "kubectl", *etcd], "host-bin": on_hosts}.items():
        (out / folder).mkdir()
        for program in programs:
            os.link(program, out / folder / program.name)

    (out / "images").mkdir()
    wanted = run(
        *(conda / "kubeadm", "config", "images", "list"),
        *("--kubernetes-version", release.kubernetes, "--image-repository", IMAGE_REPOSITORY),
    )
    for reference in wanted.stdout.split():
        name = reference.split("/")[-1].split(":")[0]
        archive = out / "images" / f"{name}.tar"
        if name == "etcd":  # like upstream's, it has no shell
            image.pack(archive, f"{IMAGE_REPOSITORY}/etcd:{etcd_tag(release)}", etcd)
        elif name in ("kube-apiserver", "kube-controller-manager", "kube-scheduler"):
            image.pack(archive, reference, [conda / name])
        else:  # pause, and the add-ons that a join looks for although nothing runs them
            image.pack(archive, reference, [Path("/bin/sleep")], ["sleep", "infinity"])
        if name == "pause":
            (out / "pause-image").write_text(reference)


def _conda_kubernetes(version: str) -> Path:
    def fetch(out: Path) -> None:
        packages = (f"kubernetes-{part}={version}" for part in ("server", "client"))
        run("micromamba", "create", "-qy", "-p", out / "env", "-c", "conda-forge", *packages)

    return cached(f"conda-{version}", "env", fetch)


def plugin() -> Path:
    """A virtual environment that holds the plugin, installed as a user would have it."""

    def install(out: Path) -> None:
        uv, python = (sys.executable, "-m", "uv"), ("--python", out / "bin/python")
        run(*uv, "venv", "-q", "--python", sys.executable, out)
        run(*uv, "pip", "install", "-q", *python, "-r", lock)
        run(*uv, "pip", "install", "-q", *python, "--no-deps", "--reinstall", PROJECT)
        # Compiles what the plugin imports, so that no test pays for it.
        warm_up = (
            "import kubectl_etcd.cli.main, kubectl_etcd.commands.membership.command, grpc, aetcd"
        )
        run(out / "bin/python", "-Ic", warm_up)

    lock = PROJECT / "requirements.lock"
    code = (path for kind in ("*.py", "*.sh") for path in (PROJECT / "kubectl_etcd").rglob(kind))
    return cached("plugin", digest([lock, PROJECT / "pyproject.toml", *code]), install)
