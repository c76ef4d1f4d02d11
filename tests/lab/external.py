"""Saved clusters whose etcd runs apart from kubeadm: as Kubespray has it, or as static pods."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.lab import disk, templates, tools
from tests.lab.machine import Machine
from tests.lab.network import ENDPOINT
from tests.lab.premises import Site, temporary_site
from tests.lab.shell import cached, digest, in_parallel, run, wait_for
from tests.lab.templates import Layout
from tests.lab.tools import Release

SSL_DIR, PKI_DIR = "/etc/ssl/etcd/ssl", "/etc/kubernetes/pki"
DROP_INS = "/etc/systemd/system/kubelet.service.d"
_UNIT = """[Service]
Type=notify
User=root
EnvironmentFile=/etc/{unit}.env
ExecStart=/usr/local/bin/etcd
Restart=always
RestartSec=10s
[Install]
WantedBy=lab.target
"""
_ISSUE = f"""
mkdir -p {SSL_DIR}; cd {SSL_DIR}
openssl req -x509 -newkey rsa:2048 -nodes -keyout ca-key.pem -out ca.pem -days 3650 -subj /CN=ca
for host in $hosts; do for kind in member admin node; do
  openssl req -newkey rsa:2048 -nodes -keyout $kind-$host-key.pem -out $kind-$host.pem -days 3650 \\
    -x509 -CA ca.pem -CAkey ca-key.pem -subj /CN=etcd-$kind-$host -addext subjectAltName=$names \\
    -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=serverAuth,clientAuth
done; done
"""


@dataclass(frozen=True)
class External:
    name: str
    planes: tuple[str, ...]
    members: tuple[str, ...]
    is_systemd: bool = True
    has_events: bool = False

    @property
    def hosts(self) -> list[str]:
        return sorted({*self.planes, *self.members})


DEDICATED = External("dedicated", ("cp1", "cp2"), ("cp5",), has_events=True)
SHARED = External("shared", ("cp1", "cp2", "cp3"), ("cp1", "cp2", "cp3"))
STATIC_PODS = External("static-pods", ("cp1",), ("cp5", "cp6", "cp7"), is_systemd=False)


def cluster_disks(release: Release, layout: External) -> Path:
    def build(out: Path) -> None:
        blank = templates.blank_disk(release)
        with temporary_site() as site:
            site.switch.start()
            for host in layout.hosts:
                disk.clone(blank, site[host].disk)
            in_parallel(lambda host: site[host].power_on(tools.kubernetes(release)), layout.hosts)
            set_up = _under_systemd if layout.is_systemd else _as_static_pods
            files = set_up(site, layout, release)
            _run_kubeadm(site, layout, release, files)
            _save(site, layout, files, out)

    key = f"{templates.blank_disk(release).name.partition('@')[2]}-{digest([Path(__file__)])}"
    return cached(f"cluster-{release.kubernetes}-{layout.name}", key, build)


def _send(source: Machine, target: Machine, *paths: str) -> None:
    archive = source.sh(f"tar -cf - {' '.join(paths)} 2>/dev/null | base64")
    target.run("sh", "-ec", "base64 -d | tar -xpf - -C /", stdin=archive)


def _under_systemd(site: Site, layout: External, release: Release) -> tuple[str, ...]:
    """Returns the API server's CA, certificate and key."""
    members = [site[host] for host in layout.members]
    names = ["DNS:localhost", "IP:127.0.0.1", "DNS:etcd.kube-system.svc"]
    names += [name for m in members for name in (f"DNS:{m.name}", f"IP:{m.address}")]
    members[0].sh(f"hosts='{' '.join(layout.hosts)}' names={','.join(names)}{_ISSUE}")
    client = tuple(f"{SSL_DIR}/{name}.pem" for name in ("ca", "node-cp1", "node-cp1-key"))
    for host in layout.hosts:
        if site[host].name != members[0].name:
            _send(members[0], site[host], *([SSL_DIR] if host in layout.members else client))
    units = {"etcd": (2379, 2380), **({"etcd-events": (2383, 2382)} if layout.has_events else {})}
    for machine in members:
        machine.sh(f"cp {tools.etcd_programs(release)}/etcd* /usr/local/bin/")
        for unit, ports in units.items():
            machine.write(f"/etc/{unit}.env", _environment(machine, members, unit, ports))
            machine.write(f"/etc/systemd/system/{unit}.service", _UNIT.format(unit=unit))
            machine.sh(f"systemctl daemon-reload; systemctl enable --now --no-block {unit}")
    return client


def _environment(own: Machine, members: list[Machine], unit: str, ports: tuple[int, ...]) -> str:
    (client, peer), suffix = ports, unit.removeprefix("etcd")
    names = {machine.name: f"etcd{place}{suffix}" for place, machine in enumerate(members, 1)}
    values = {
        "DATA_DIR": f"/var/lib/{unit}",
        "NAME": names[own.name],
        "ADVERTISE_CLIENT_URLS": f"https://{own.address}:{client}",
        "INITIAL_ADVERTISE_PEER_URLS": f"https://{own.address}:{peer}",
        "LISTEN_CLIENT_URLS": f"https://{own.address}:{client},https://127.0.0.1:{client}",
        "LISTEN_PEER_URLS": f"https://{own.address}:{peer}",
        "INITIAL_CLUSTER": ",".join(f"{names[m.name]}=https://{m.address}:{peer}" for m in members),
        "INITIAL_CLUSTER_STATE": "new",
        "INITIAL_CLUSTER_TOKEN": f"k8s_{unit}",
        "ELECTION_TIMEOUT": "5000",
        "HEARTBEAT_INTERVAL": "250",
    }
    for side in ("", "PEER_"):
        values[f"{side}TRUSTED_CA_FILE"] = f"{SSL_DIR}/ca.pem"
        values[f"{side}CERT_FILE"] = f"{SSL_DIR}/member-{own.name}.pem"
        values[f"{side}KEY_FILE"] = f"{SSL_DIR}/member-{own.name}-key.pem"
        values[f"{side}CLIENT_CERT_AUTH"] = "true"
    lines = [f"ETCD_{name}={value}" for name, value in values.items()]
    if not suffix:
        lines += ["", "# For etcdctl", f"ETCDCTL_CACERT={SSL_DIR}/ca.pem"]
        lines += [f"ETCDCTL_CERT={SSL_DIR}/admin-{own.name}.pem"]
        lines += [f"ETCDCTL_KEY={SSL_DIR}/admin-{own.name}-key.pem"]
    return "\n".join([*lines, "GOMAXPROCS=1", ""])


def _as_static_pods(site: Site, layout: External, release: Release) -> tuple[str, ...]:
    """As kubeadm's documentation does it: only the first host has the CA's key."""
    members = [site[host] for host in layout.members]
    cluster, kubelet = templates._config(release, Layout())[1:]
    kubelet |= {
        "authentication": {"webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "address": "127.0.0.1",
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        "staticPodPath": "/etc/kubernetes/manifests",
    }
    peers = ",".join(f"infra{n}=https://{m.address}:2380" for n, m in enumerate(members))
    members[0].sh("kubeadm init phase certs etcd-ca --kubernetes-version " + release.kubernetes)
    for number, machine in enumerate(members):
        flags = {"name": f"infra{number}", "initial-cluster": peers}
        local = cluster["etcd"]["local"] | {"extraArgs": _arguments(release, flags)}
        machine.write("/root/etcd.yaml", json.dumps(cluster | {"etcd": {"local": local}}))
        if number:
            _send(members[0], machine, f"{PKI_DIR}/etcd/ca.crt", f"{PKI_DIR}/etcd/ca.key")
        for name in (
            "etcd-server",
            "etcd-peer",
            "etcd-healthcheck-client",
            "apiserver-etcd-client",
        ):
            machine.sh(f"kubeadm init phase certs {name} --config /root/etcd.yaml")
        machine.write(f"{DROP_INS}/kubelet.conf", json.dumps(kubelet))
        machine.write(
            f"{DROP_INS}/20-etcd-service-manager.conf",
            "[Unit]\nConditionPathExists=\n[Service]\nExecStart=\n"
            f"ExecStart=/usr/local/bin/kubelet --config={DROP_INS}/kubelet.conf\n",
        )
        machine.sh(
            "kubeadm init phase etcd local --config /root/etcd.yaml; systemctl daemon-reload; "
            f"systemctl restart kubelet; [ {number} = 0 ] || rm {PKI_DIR}/etcd/ca.key"
        )
    names = ("etcd/ca.crt", "apiserver-etcd-client.crt", "apiserver-etcd-client.key")
    client = tuple(f"{PKI_DIR}/{name}" for name in names)
    _send(members[0], site[layout.planes[0]], *client)
    return client


def _arguments(release: Release, flags: dict[str, str]) -> Any:
    listed = [{"name": name, "value": value} for name, value in flags.items()]
    return flags if release.is_before_v1beta4 else listed


def _run_kubeadm(site: Site, layout: External, release: Release, files: tuple[str, ...]) -> None:
    first, *others = (site[host] for host in layout.planes)
    addresses = [site[host].address for host in layout.members]
    init, cluster, kubelet = templates._config(release, Layout())
    external = dict(zip(("caFile", "certFile", "keyFile"), files, strict=True))
    cluster["etcd"] = {
        "external": {"endpoints": [f"https://{a}:2379" for a in addresses], **external}
    }
    if layout.has_events:
        events = "/events#" + ";".join(f"https://{address}:2383" for address in addresses)
        cluster["apiServer"] = {
            "extraArgs": _arguments(release, {"etcd-servers-overrides": events})
        }
    ask = ("curl", "-sf", "--cacert", files[0], "--cert", files[1], "--key", files[2])
    urls = [f"https://{address}:2379/health" for address in addresses]
    wait_for("etcd", lambda: all(not first.run(*ask, url, check=False).returncode for url in urls))
    first.write("/root/init.yaml", "\n---\n".join(map(json.dumps, (init, cluster, kubelet))))
    output = first.sh("kubeadm init --config /root/init.yaml --upload-certs").replace("\\\n", "")
    for machine in others:
        machine.sh(
            next(c for c in output.splitlines() if f"join {ENDPOINT}" in c and "--control" in c)
        )
    kubectl = "kubectl --kubeconfig /etc/kubernetes/admin.conf -n kube-system"
    pods = " ".join(f"pod/kube-apiserver-{host}" for host in layout.planes)
    ready = f"{kubectl} wait --for=condition=Ready --timeout=5s {pods}"
    wait_for("the pods", lambda: first.run("sh", "-c", ready, check=False).returncode == 0, 180)
    first.sh(f"{kubectl} delete secrets --all")


def _save(site: Site, layout: External, files: tuple[str, ...], out: Path) -> None:
    """With the client's files where the lab's own etcdctl looks for them."""
    site.power_off()
    for machine in site.machines():
        disk.clone(machine.disk, out / machine.name)
    root = site[layout.planes[0]].disk / "upper"
    run("cp", root / "etc/kubernetes/admin.conf", out)
    (out / "pki/etcd").mkdir(parents=True)
    names = ("ca.crt", "healthcheck-client.crt", "healthcheck-client.key")
    for path, name in zip(files, names, strict=True):
        run("cp", root / path[1:], out / "pki/etcd" / name)
