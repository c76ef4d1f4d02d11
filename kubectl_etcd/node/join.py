"""`kubeadm join`: its configuration, its run as a job, and what its log says."""

import base64
import json
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.inheritance import ADMIN_CONF
from kubectl_etcd.core.model.hosts import HostFacts
from kubectl_etcd.core.model.intent import Arrival
from kubectl_etcd.core.model.nodes import DEFAULT_PKI_DIR, Flags, KubeadmConfig
from kubectl_etcd.core.settings.model import KUBELET, Carried
from kubectl_etcd.core.words import release_of
from kubectl_etcd.hosts import files, jobs
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.node.etcd_log import last_complaint

INPUT_DIR = f"{jobs.JOB_DIR}/join"
# Time for a balancer to pass over a dead backend. kubeadm's own five minutes would hide a cause.
DISCOVERY_TIMEOUT = "45s"


@dataclass(frozen=True)
class Inputs:
    configuration: str
    # A kubeconfig with the token, so that discovery needs neither cluster-info nor its signer.
    discovery: str
    ignored_checks: tuple[str, ...]
    # Those that kubeadm does not know of, and the runtime that is to have them.
    images: tuple[str, ...]
    cri_socket: str
    # The host still runs a node.
    is_in_use: bool


def configuration(
    config: KubeadmConfig,
    arrival: Arrival,
    facts: HostFacts,
    *,
    token: str,
    api_port: int,
    cri_socket: str,
    has_keys: bool,
) -> str:
    has_v1beta4 = (release_of(facts.kubeadm_version) or ()) >= (1, 31)
    registration: dict[str, Any] = {"name": arrival.name}
    if cri_socket:
        registration["criSocket"] = cri_socket
    if flags := kubelet_arguments(arrival, facts):
        listed = [{"name": flag, "value": each} for flag in flags for each in flags[flag]]
        joined = {flag: ",".join(values) for flag, values in flags.items()}
        registration["kubeletExtraArgs"] = listed if has_v1beta4 else joined
    discovery = {"file": {"kubeConfigPath": f"{INPUT_DIR}/discovery"}, "tlsBootstrapToken": token}
    control_plane: dict[str, Any] = {
        "localAPIEndpoint": {"advertiseAddress": arrival.address, "bindPort": api_port}
    }
    if not has_keys:  # told that the keys will be downloaded, the preflight does without them
        control_plane["certificateKey"] = "0" * 64
    document: dict[str, Any] = {
        "apiVersion": f"kubeadm.k8s.io/{'v1beta4' if has_v1beta4 else 'v1beta3'}",
        "kind": "JoinConfiguration",
        "caCertPath": f"{config.pki_dir}/ca.crt",
        "discovery": discovery,
        "nodeRegistration": registration,
        "controlPlane": control_plane,
        "patches": {"directory": f"{INPUT_DIR}/patches"},
    }
    if has_v1beta4:  # the plugin judges for itself whether a learner is still catching up
        document["timeouts"] = {"etcdAPICall": "24h", "discovery": DISCOVERY_TIMEOUT}
    else:
        discovery["timeout"] = DISCOVERY_TIMEOUT
    return json.dumps(document)


def kubelet_arguments(arrival: Arrival, facts: HostFacts) -> Flags:
    carried = arrival.carried or Carried()
    has_node_ip = ("node-ip",) in carried.of(KUBELET, "flags")
    needs_node_ip = arrival.address != facts.default_address and not has_node_ip
    return {
        **({"node-ip": (arrival.address,)} if needs_node_ip else {}),
        **carried.kubelet_arguments,
    }


def ignored_checks(config: KubeadmConfig, chosen: Sequence[str], cured: Iterable[str]) -> list[str]:
    """kubeadm objects to anything in the data folder, even lost+found. Only a member's matters."""
    own = (f"DirAvailable-{config.data_dir.replace('/', '-')}", *cured)
    return ["all"] if "all" in chosen else [*chosen, *own]


def start_preflight(host: Host, inputs: Inputs) -> None:
    images = () if {"all", "imagepull"} & {*inputs.ignored_checks} else inputs.images
    more = {"images": " ".join(images), "socket": inputs.cri_socket}
    _start(host, Script("join/preflight"), inputs, {}, is_in_use="yes" * inputs.is_in_use, **more)


def start(host: Host, inputs: Inputs, patches: Mapping[str, str], data_dir: str) -> None:
    """With no `data_dir`, etcd is external."""
    _start(host, Script("join/join"), inputs, patches, data_dir=data_dir)


def _start(
    host: Host, script: Script, inputs: Inputs, patches: Mapping[str, str], **more: str
) -> None:
    encoded = ((name, text.encode()) for name, text in patches.items())
    lines = (
        f"{n} {files.fingerprint(data)} {base64.b64encode(data).decode()}\n" for n, data in encoded
    )
    jobs.start(
        host,
        script,
        configuration=inputs.configuration,
        discovery=inputs.discovery,
        patches="".join(lines),
        ignored=",".join(inputs.ignored_checks),
        **more,
    )


def untried_images(log: str) -> list[str]:
    return re.findall(r"(?m)^\[UNTRIED\] (.*)", log)


def phase_in(log: str) -> str | None:
    phases: list[str] = re.findall(r"(?m)^\[([a-z-]+)\] ", log)
    return phases[-1] if phases else None


def cause_in(log: str) -> str:
    noise = ("To see the stack trace", "[preflight] If you know")
    lines = [line for line in log.splitlines() if not line.startswith(noise)]
    first = next((i for i, line in enumerate(lines) if re.match(r"error|.*fatal errors", line)), -3)
    return "\n".join(f"  {line.strip()}" for line in lines[first:] if line.strip())


def adopts_a_learner(facts: HostFacts) -> bool:
    """Some older releases, such as 1.30.3, insist on adding it, and fail if it is there."""
    return (release_of(facts.kubeadm_version) or ()) >= (1, 32)


def gave_up_on_learner(log: str) -> bool:
    """Before 1.31, kubeadm waits two minutes for a learner and no longer."""
    return "in sync with leader" in cause_in(log)


def data_size(host: Host, data_dir: str) -> int:
    """Of the database, or of the snapshot that is arriving in its place."""
    blocks = host.run(Script("join/data-size"), data_dir=data_dir).split()
    return 512 * max(map(int, blocks), default=0)


def etcd_complaint(host: Host, levels: Sequence[str]) -> str:
    return last_complaint(host.run(Script("join/etcd-log"), levels="|".join(levels)), levels)


def upload_certificates(host: Host, config: KubeadmConfig) -> str:
    """The key that `kubeadm join --certificate-key` takes."""
    text = config.text.encode()
    output = host.run(Script("join/upload-certificates"), 120, text, length=str(len(text)))
    keys: list[str] = re.findall(r"(?m)^[0-9a-f]{64}$", output.decode(errors="replace"))
    if not keys:
        raise Failure(f"kubeadm on {host.name} printed no certificate key.")
    return keys[-1]


def printed_command(arrival: Arrival, discovery: str, key: str, ignored: Sequence[str]) -> str:
    """`discovery` is the start of the command, from one of the two functions below."""
    words = ["--control-plane", "--certificate-key", key]
    if arrival.address:
        words += ["--apiserver-advertise-address", arrival.address]
    if ignored:
        words += ["--ignore-preflight-errors", ",".join(ignored)]
    return f"{discovery} {shlex.join(words)}"


def by_token(server: str, token: str, ca_pins: frozenset[str]) -> str:
    pins = (word for pin in sorted(ca_pins) for word in ("--discovery-token-ca-cert-hash", pin))
    return shlex.join(["kubeadm", "join", server.removeprefix("https://"), "--token", token, *pins])


def by_file(kubeconfig: str) -> str:
    file = "/run/kubeadm-discovery.conf"
    write = f"(umask 077; echo {shlex.quote(kubeconfig)} >{file})"
    return f"{write} && kubeadm join --discovery-file {file}"


def upload_by_hand(config: KubeadmConfig) -> str:
    upload = "kubeadm init phase upload-certs --upload-certs"
    if config.pki_dir == DEFAULT_PKI_DIR:
        return upload
    read = "kubectl -n kube-system get cm kubeadm-config -o jsonpath={.data.ClusterConfiguration}"
    return f"KUBECONFIG={ADMIN_CONF} {read} >/run/cluster.yaml\n{upload} --config /run/cluster.yaml"


def shared_socket(host: Host, donors: str) -> str:
    """The donor's container runtime, if this host has it. Otherwise kubeadm looks for one."""
    return host.run(Script("join/find-socket"), socket=donors).decode().strip()
