"""The real tools that install the plugin and check its workflow."""

from pathlib import Path

from tests.lab.shell import cached, digest, run

KREW_MODULE = Path(__file__).with_name("krew")


def krew():
    def build(out):
        package = "sigs.k8s.io/krew/cmd/krew"
        run("go", "build", "-o", out / "krew", package, cwd=KREW_MODULE, env={"CGO_ENABLED": "0"})

    return cached("krew", digest(KREW_MODULE.glob("go.*")), build) / "krew"


def from_conda(package, version):
    def fetch(out):
        run(
            "micromamba",
            "create",
            "-qy",
            "-p",
            out / "env",
            "-c",
            "conda-forge",
            f"{package}={version}",
        )

    return cached(f"{package}-{version}", "env", fetch) / "env/bin" / package
