"""The real kube-vip, holding a floating address for the API servers."""

from pathlib import Path

from tests.lab import image, tools
from tests.lab.machine import Machine
from tests.lab.shell import cached

ADDRESS = "10.77.0.100"
IMAGE = f"{tools.IMAGE_REPOSITORY}/kube-vip:lab"
MANIFEST = "/etc/kubernetes/manifests/kube-vip.yaml"


def _program() -> Path:
    return tools.go_programs("kube-vip", {"kube-vip": "github.com/kube-vip/kube-vip"}) / "kube-vip"


def load_image(machine: Machine) -> None:
    program = _program()

    def pack(out: Path) -> None:
        image.pack(out / "image.tar", IMAGE, [program], ["kube-vip"])

    archive = cached("kube-vip-image", program.parent.name[-10:], pack) / "image.tar"
    machine.run("ctr", "-n", "k8s.io", "images", "import", archive)


def install(machine: Machine) -> None:
    """With the manifest that kube-vip writes for itself."""
    load_image(machine)
    options = ("--controlplane", "--arp", "--leaderElection", "--interface=eth0")
    generated = machine.run(_program(), "manifest", "pod", *options, f"--address={ADDRESS}").stdout
    lines = (
        f"    image: {IMAGE}" if line.strip().startswith("image:") else line
        for line in generated.splitlines()
    )
    machine.write(MANIFEST, "\n".join(lines) + "\n")


def holds_address(machine: Machine) -> bool:
    return f" {ADDRESS}/" in machine.sh("ip -o addr")
