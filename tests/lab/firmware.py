"""Process 1 of a host, until it has mounted the disk and handed over to systemd.

usage: python -m tests.lab.firmware DISK TOOLS HOSTNAME
"""

import os
import socket
import subprocess
import sys
from pathlib import Path

from tests.lab import disk
from tests.lab.shell import BASE, run

# The kubelet and systemd write these. They are machine-wide, so each host gets private files.
PRIVATE_SETTINGS = {
    "vm/overcommit_memory": "1",
    "vm/panic_on_oom": "0",
    "kernel/panic": "10",
    "kernel/panic_on_oops": "1",
    "kernel/keys/root_maxkeys": "1000000",
    "kernel/keys/root_maxbytes": "25000000",
    "kernel/core_pattern": "core",
    "fs/file-max": "0",
    "fs/nr_open": "1024",
}


def mount(kind: str, at: Path, options: str = "rw") -> None:
    at.mkdir(parents=True, exist_ok=True)
    run("mount", "-t", kind, "-o", options, kind, at)


def bind(source: Path, at: Path, options: str = "rw") -> None:
    if source.is_dir():
        at.mkdir(parents=True, exist_ok=True)
    run("mount", "--bind", "-o", options, source, at)


def mount_disk(folder: Path, tools: Path, hostname: str) -> Path:
    root, upper, work = folder / "root", folder / "upper", folder / "work"
    work.mkdir(exist_ok=True)
    mount("overlay", root, f"lowerdir=/,upperdir={upper},workdir={work},index=off")
    if not (upper / "etc/systemd/system/lab.target").exists():
        disk.install_system(root, tools)
    if not (upper / "etc/hostname").exists():
        disk.give_identity(root, hostname)
    disk.admit(root, folder.parent)
    for name in disk.DATA_FOLDERS:
        bind(folder / "data" / name, root / "var/lib" / name)
    # A host must not see the desk's files, or a file that was never sent would go unnoticed.
    mount("tmpfs", root / "tmp", "mode=1777")
    mount("tmpfs", root / BASE.relative_to("/"))
    bind(BASE / "cache", root / BASE.relative_to("/") / "cache", "ro")
    return root


def mount_kernel(root: Path) -> None:
    mount("proc", root / "proc")
    mount("sysfs", root / "sys", "ro")
    mount("tmpfs", root / "run", "mode=755")
    mount("tmpfs", root / "dev", "mode=755")
    devices = ("null", "zero", "full", "random", "urandom", "tty")
    run("cp", "-a", *(f"/dev/{name}" for name in devices), root / "dev")
    (root / "dev/kmsg").touch()
    mount("devpts", root / "dev/pts", "newinstance,ptmxmode=666")
    (root / "dev/ptmx").symlink_to("pts/ptmx")
    for line in Path("/proc/mounts").read_text().splitlines():
        _, at, kind, options, *_ = line.split()
        if at.startswith("/sys/fs/cgroup"):
            mount(kind, root / at[1:], options)
    for name, value in PRIVATE_SETTINGS.items():
        private = root / "run" / name.replace("/", ".")
        private.write_text(value + "\n")
        if (root / "proc/sys" / name).exists():
            bind(private, root / "proc/sys" / name)


def main(folder: Path, tools: Path, hostname: str) -> None:
    outer_pid = os.readlink("/proc/self")
    root = mount_disk(folder, tools, hostname)
    mount_kernel(root)
    socket.sethostname((root / "etc/hostname").read_text().strip())
    (root / ".old").mkdir(exist_ok=True)
    with open(folder / "pid", "w") as pid_file:
        os.chdir(root)
        for command in ("pivot_root . .old", "umount -l /.old", "mount --make-rshared /"):
            subprocess.run(command.split(), check=True)
        # Only now: whoever enters the host by this ID must find the host's own root.
        pid_file.write(outer_pid)
    os.execve("/lib/systemd/systemd", ["systemd", "--unit=lab.target"], {"container": "lab"})


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
