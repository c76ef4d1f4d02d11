"""One host: a set of namespaces and a cgroup, with a power switch."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

from tests.lab.network import Switch, address_of, kill
from tests.lab.shell import PROJECT, LabError, run, wait_for

HOST_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class Machine:
    def __init__(self, lab: str, name: str, switch: Switch) -> None:
        self.name = name
        self.address = address_of(name)
        self.disk = switch.state / name
        self._switch = switch
        self._label = f"{lab}-{name}"

    def power_on(self, tools: Path, hostname: str | None = None) -> None:
        """`hostname` counts on a disk's first boot only."""
        self._switch.plug(self.name, self._label, self.address)
        for cgroup in self._cgroups():
            cgroup.mkdir(exist_ok=True)
            if cgroup.parent.name == "cpuset":
                for setting in ("cpuset.cpus", "cpuset.mems"):
                    (cgroup / setting).write_text((cgroup.parent / setting).read_text())
            # A real workstation has a processor of its own, so the desk comes first.
            for setting, low in (("cpu.shares", "256"), ("cpu.weight", "25")):
                if (cgroup / setting).exists():
                    (cgroup / setting).write_text(low)
        enter_cgroups = "".join(f"echo $$ >{cgroup}/cgroup.procs; " for cgroup in self._cgroups())
        command = [
            *("setsid", "-f", "sh", "-ec", enter_cgroups + 'exec "$@"', "sh"),
            *("nsenter", f"--net=/run/netns/{self._label}", "unshare", "-muiCpf", "--kill-child"),
            *(sys.executable, "-m", "tests.lab.firmware"),
            *(str(self.disk), str(tools), hostname or self.name),
        ]
        console = self.disk / "console.log"
        with open(console, "w") as log:
            subprocess.run(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=PROJECT, check=True
            )
        try:
            wait_for(f"{self.name} to boot", self._has_booted, 90)
        except LabError as error:
            raise LabError(f"{error}:\n{console.read_text()[-2000:]}") from None

    def unplug(self) -> None:
        self._switch.ip("link", "set", self.name, "down", check=False)

    def plug_in(self) -> None:
        self._switch.ip("link", "set", self.name, "up")

    def cut_ssh(self) -> None:
        self.run("pkill", "-KILL", "-f", "^sshd(-session)?: ops", check=False)

    def outer_pids(self, program: str) -> list[int]:
        """As this machine, and not the host, numbers them."""
        found = []
        for pid in self._processes():
            with contextlib.suppress(OSError):
                if Path(f"/proc/{pid}/comm").read_text().strip() == program[:15]:
                    found.append(pid)
        return found

    @property
    def is_on(self) -> bool:
        return bool(self._pid())

    def power_off(self) -> None:
        self.unplug()  # first, so that peers see silence and no closed connections
        wait_for(f"{self.name} to stop", lambda: not self._kill_processes(), 60, 0.05)
        (self.disk / "pid").unlink(missing_ok=True)
        self._switch.ip("link", "del", self.name, check=False)
        run("ip", "netns", "del", self._label, check=False)
        wait_for(f"{self.name}'s cgroups to go", self._remove_cgroups, 60, 0.05)

    def command(self, *argv: object) -> list[str]:
        if not (pid := self._pid()):
            raise LabError(f"{self.name} is off")
        environment = ("env", "-i", f"PATH={HOST_PATH}", "HOME=/root")
        return ["nsenter", "-t", pid, "-a", *environment, *map(str, argv)]

    def run(
        self, *argv: object, check: bool = True, stdin: str = ""
    ) -> subprocess.CompletedProcess[str]:
        return run(*self.command(*argv), check=check, stdin=stdin)

    def sh(self, script: str) -> str:
        return self.run("sh", "-ec", script).stdout

    def write(self, path: str, text: str) -> None:
        self.run("sh", "-ec", 'mkdir -p "${1%/*}"; cat >"$1"', "sh", path, stdin=text)

    def has(self, path: str) -> bool:
        return self.run("test", "-e", path, check=False).returncode == 0

    def runs(self, program: str) -> bool:
        return self.run("pgrep", "-x", program[:15], check=False).returncode == 0

    def _pid(self) -> str:
        file = self.disk / "pid"
        return file.read_text() if file.exists() else ""

    def _has_booted(self) -> bool:
        if not self._pid():
            return False
        states = self.run("systemctl", "is-active", "containerd", "sshd", check=False).stdout
        return states.split() == ["active", "active"]

    def _cgroups(self) -> list[Path]:
        mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
        return [Path(m[1]) / self._label for m in mounts if m[2] in ("cgroup", "cgroup2")]

    def _cgroup_folders(self) -> list[Path]:
        return [Path(at) for top in self._cgroups() for at, _, _ in os.walk(top, topdown=False)]

    def _processes(self) -> set[int]:
        pids: set[int] = set()
        for folder in self._cgroup_folders():
            with contextlib.suppress(OSError):
                pids.update(map(int, (folder / "cgroup.procs").read_text().split()))
        return pids

    def _kill_processes(self) -> set[int]:
        pids = self._processes()
        for pid in pids:
            kill(pid)
        return pids

    def _remove_cgroups(self) -> bool:
        for folder in self._cgroup_folders():
            with contextlib.suppress(OSError):
                folder.rmdir()
        return not self._cgroup_folders()
