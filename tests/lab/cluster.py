"""A running cluster, cloned from saved disks, and what a test does to it."""

import contextlib
import json
import os
import subprocess
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from tests.lab import disk, external, templates, tools
from tests.lab.external import External
from tests.lab.machine import Machine
from tests.lab.network import HOST_NAMES, address_of
from tests.lab.premises import Site, temporary_site
from tests.lab.shell import in_parallel, run, wait_for
from tests.lab.templates import Layout

Completed = subprocess.CompletedProcess[str]


class Lab:
    def __init__(self, site: Site) -> None:
        tools.check_machine()
        tools.install_packages()
        self.site = site
        self.release = tools.chosen_release()
        self.tools = tools.kubernetes(self.release)
        self.kubeconfig = site.state / "admin.conf"
        self.pki = site.state / "pki"
        self.ssh_config = site.state / "ssh_config"
        self._components: tuple[str, ...] = ("etcd", "kube-apiserver")

    def __getitem__(self, host: str) -> Machine:
        return self.site[host]

    def start(self, layout: Layout | External, spares: int) -> None:
        """The spares are the first hosts that the layout leaves free."""
        if isinstance(layout, External):
            saved, nodes = external.cluster_disks(self.release, layout), layout.hosts
            planes, self._components = list(layout.planes), ("kube-apiserver",)
        else:
            saved = templates.cluster_disks(self.release, layout)
            planes = nodes = HOST_NAMES[: layout.nodes]
        self.site.switch.start()
        run("cp", "-r", saved / "admin.conf", saved / "pki", self.site.state)

        def start_host(name: str) -> None:
            if name in nodes:
                disk.clone(saved / name, self[name].disk)
                self.power_on(name)
            else:
                self.reinstall(name)

        in_parallel(start_host, nodes + [name for name in HOST_NAMES if name not in nodes][:spares])
        self.wait_until_serving(*planes)

    def power_on(self, host: str) -> None:
        self[host].power_on(self.tools)

    def reinstall(self, host: str, hostname: str | None = None) -> None:
        """A blank machine with a new machine ID, at the address of `host`."""
        machine = self[host]
        machine.power_off()
        run("rm", "-rf", machine.disk)
        disk.clone(templates.blank_disk(self.release), machine.disk)
        machine.power_on(self.tools, hostname)

    def join(self, host: str, via: str, *, as_worker: bool = False) -> None:
        """As an operator would without the plugin."""
        command = self[via].sh("kubeadm token create --print-join-command").strip()
        if not as_worker:
            key = self[via].sh("kubeadm init phase upload-certs --upload-certs").split()[-1]
            command += f" --control-plane --certificate-key {key}"
        self[host].sh(command)
        self.kubectl("-n", "kube-system", "delete", "secrets", "--all")

    def wait_until_serving(self, *hosts: str) -> None:
        """Until each API server is ready, and its kubelet has told the cluster so."""

        def is_ready(host: str) -> bool:
            flags = (f"--server=https://{address_of(host)}:6443", "--request-timeout=2s")
            return self.kubectl(*flags, "get", "--raw", "/readyz", check=False).returncode == 0

        for host in hosts:
            wait_for(f"{host}'s API", partial(is_ready, host))
        for host in hosts:
            wait_for(f"{host}'s pods", partial(self._pods_are_current, host), pause=0.5)

    def _pods_are_current(self, host: str) -> bool:
        # A clone's pods read Ready from before it was saved, so look at when they started.
        booted = (self[host].disk / "pid").stat().st_mtime
        listing = self.kubectl(
            *("-n", "kube-system", "get", "pods", "-o", "json", "--request-timeout=2s"),
            *("-l", f"component in ({','.join(self._components)})"),
            f"--field-selector=spec.nodeName={host}",
            check=False,
        )
        pods = json.loads(listing.stdout)["items"] if listing.returncode == 0 else []
        states = [state for pod in pods for state in pod["status"].get("containerStatuses", [])]
        is_whole = len(states) == len(self._components)
        return is_whole and all(s["ready"] and _started(s) >= booted - 1 for s in states)

    def desk_command(self, *argv: object, plugin: Path | None = None) -> list[str]:
        """A command as the operator's workstation runs it."""
        folders = [self.tools / "bin", *([plugin / "bin"] if plugin else []), os.environ["PATH"]]
        return [
            *("nsenter", f"--net=/run/netns/{self.site.switch.namespace}", "env"),
            "PATH=" + ":".join(map(str, folders)),
            f"KUBECONFIG={self.kubeconfig}",
            f"KUBECACHEDIR={self.site.state / 'kubectl-cache'}",
            f"LAB={self.site.state}",
            *map(str, argv),
        ]

    def kubectl(self, *argv: object, check: bool = True, stdin: str = "") -> Completed:
        return run(*self.desk_command("kubectl", *argv), check=check, stdin=stdin)

    def get(self, *argv: str) -> Any:
        return json.loads(self.kubectl("get", *argv, "-o", "json").stdout)

    def apply(self, document: dict[str, Any]) -> None:
        self.kubectl("apply", "--validate=false", "-f", "-", stdin=json.dumps(document))

    def etcdctl(
        self, host: str, *argv: object, check: bool = True, stdin: str = "", port: int = 2379
    ) -> Completed:
        client = self.pki / "etcd/healthcheck-client"
        flags = (
            f"--endpoints=https://{address_of(host)}:{port}",
            f"--cacert={self.pki / 'etcd/ca.crt'}",
            f"--cert={client}.crt",
            f"--key={client}.key",
        )
        return run(*self.desk_command("etcdctl", *flags, *argv), check=check, stdin=stdin)


def _started(container: dict[str, Any]) -> float:
    return datetime.fromisoformat(container["state"]["running"]["startedAt"]).timestamp()


@contextlib.contextmanager
def fresh_lab(layout: Layout | External, spares: int = 1) -> Iterator[Lab]:
    tools.check_machine()
    with temporary_site() as site:
        lab = Lab(site)
        lab.start(layout, spares)
        yield lab
