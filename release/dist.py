"""Builds the self-contained archive for this machine, and the krew manifest for all in dist/.

usage: python release/dist.py archive|manifest [FOLDER]
RELEASE_URL is where the archives will be fetched from. By default, that is the folder itself.
"""

import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from importlib import metadata
from pathlib import Path

import yaml

from kubectl_etcd import __version__

PROJECT = Path(__file__).resolve().parents[1]
NAME = "kubectl-etcd"
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "arm64": "arm64"}


def build_archive(dist: Path) -> Path:
    target = f"{platform.system().lower()}_{ARCHITECTURES[platform.machine()]}"
    path = dist / f"{NAME}_{__version__}_{target}.tar.gz"
    with tempfile.TemporaryDirectory() as work:
        subprocess.run(
            [
                *(sys.executable, "-m", "PyInstaller", "--onedir", "--log-level=ERROR"),
                *(f"--name={NAME}", f"--paths={PROJECT}", "--exclude-module=tkinter"),
                *(f"--add-data={PROJECT / folder}:{folder}" for folder in _script_folders()),
                *(f"--{folder}path={work}/{folder}" for folder in ("dist", "work", "spec")),
                str(Path(__file__).with_name("launcher.py")),
            ],
            check=True,
        )
        bundle = Path(work, "dist", NAME)
        shutil.copy(PROJECT / "LICENSE", bundle)
        _copy_notices(bundle / "licenses")
        # krew unpacks no links.
        with tarfile.open(path, "w:gz", compresslevel=6, dereference=True) as archive:
            for entry in sorted(bundle.iterdir()):
                archive.add(entry, entry.name, filter=_anonymous)
    return path


def _script_folders() -> set[Path]:
    """PyInstaller finds only what is imported."""
    return {path.parent.relative_to(PROJECT) for path in PROJECT.glob("kubectl_etcd/**/*.sh")}


def _copy_notices(folder: Path) -> None:
    """Of the libraries that the plugin needs, and of those that they need."""
    waiting, seen = [NAME], set()
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        try:
            library = metadata.distribution(name)
        except metadata.PackageNotFoundError:  # it is for another platform
            continue
        needs = (need for need in library.requires or () if "extra ==" not in need)
        waiting += (re.split(r"[^\w.-]", need)[0].lower() for need in needs)
        for file in library.files or ():
            if re.match(r"(?i)licen[cs]e|copying|notice", file.name) and file.suffix != ".py":
                (folder / name).mkdir(parents=True, exist_ok=True)
                shutil.copy(str(file.locate()), folder / name)


def _anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry


def render_manifest(dist: Path, release_url: str) -> Path:
    manifest = yaml.safe_load((PROJECT / "plugin.yaml").read_text())
    platforms = []
    for archive in sorted(dist.glob(f"{NAME}_{__version__}_*.tar.gz")):
        system, architecture = archive.name.removesuffix(".tar.gz").split("_")[-2:]
        platforms.append(
            {
                "selector": {"matchLabels": {"os": system, "arch": architecture}},
                "uri": f"{release_url.rstrip('/')}/{archive.name}",
                "sha256": hashlib.sha256(archive.read_bytes()).hexdigest(),
                "bin": NAME,
            }
        )
    if not platforms:
        sys.exit(f"{dist} has no archive of version {__version__}.")
    manifest["spec"] |= {"version": f"v{__version__}", "platforms": platforms}
    (path := dist / "etcd.yaml").write_text(yaml.safe_dump(manifest, sort_keys=False))
    return path


def main(what: str, folder: str = str(PROJECT / "dist")) -> None:
    (dist := Path(folder).resolve()).mkdir(exist_ok=True)
    if what == "archive":
        print(build_archive(dist))
    else:
        print(render_manifest(dist, os.environ.get("RELEASE_URL") or dist.as_uri()))


if __name__ == "__main__":
    main(*sys.argv[1:])
