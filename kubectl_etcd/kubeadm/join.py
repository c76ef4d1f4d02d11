"""`kubeadm join`: its configuration, its run as a job, and what its log says."""

import json
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.hosts import HostFacts
from kubectl_etcd.core.inheritance import ADMIN_CONF
from kubectl_etcd.core.intent import Arrival
from kubectl_etcd.core.nodes import DEFAULT_PKI_DIR, KUBERNETES_DIR, Flags, KubeadmConfig
from kubectl_etcd.core.settings.model import KUBELET, Carried
from kubectl_etcd.core.words import release_of
from kubectl_etcd.hosts import files, jobs
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kubeadm.dry_run import APART, NO_PROXY
from kubectl_etcd.kubeadm.etcd_log import last_complaint

INPUT_DIR = f"{jobs.JOB_DIR}/join"
# Time for a balancer to pass over a dead backend. kubeadm's own five minutes would hide a cause.
DISCOVERY_TIMEOUT = "45s"

# From 1.33 a new kubelet registers through its own API server, and has backed off for ever longer
# by the time that serves. A restart ends its wait, and leaves the pods running.
_WAKE_KUBELET = f"""
wake_kubelet() {{
  until grep -q 'perform the TLS Bootstrap' job.log; do sleep 0.2; done
  server=$(sed -n 's/^ *server: *//p' {KUBERNETES_DIR}/bootstrap-kubelet.conf)
  host=${{server#https://}}; host=$(printf %s "${{host%:*}}" | tr -d '[]')
  command -v kubectl && addresses | grep -qxF "$host" || return 0
  until kubectl --kubeconfig={ADMIN_CONF} --server="$server" --cache-dir=/dev/null \\
    --request-timeout=10s get --raw /readyz; do sleep 0.3; done
  [ ! -e {KUBERNETES_DIR}/bootstrap-kubelet.conf ] || systemctl try-restart kubelet
}}
wake_kubelet >/dev/null 2>&1 &
waker=$!
"""
_BEGIN = f"""{files.PUT}{APART}
waker=; trap 'rm -rf {INPUT_DIR}; [ -z "$waker" ] || kill $waker 2>/dev/null || true' EXIT
rm -rf {INPUT_DIR}; (umask 077; mkdir -p {INPUT_DIR}/patches)
set -- --config={INPUT_DIR}/config ${{ignored:+"--ignore-preflight-errors=$ignored"}}
"""
_PREFLIGHT = """
if [ -n "$is_in_use" ]; then apart 'kubeadm join phase preflight "$@"' "$@"
else kubeadm join phase preflight "$@"; fi
for image in $images; do
  if command -v crictl >/dev/null; then
    set -- crictl ${socket:+"--runtime-endpoint=$socket"}
    "$@" inspecti "$image" >/dev/null 2>&1 || said=$("$@" pull "$image" 2>&1)
  else  # ctr knows nothing of the runtime's mirrors and credentials, so it cannot try a pull
    ctr -n k8s.io images list -q 2>/dev/null | grep -qF "$image" || echo "[UNTRIED] $image"
  fi || fail "[ERROR ImagePull]: $image: $(printf %s "$said" | tail -n 1)"
done
"""
_JOIN = f"""
[ -z "$data_dir" ] || [ ! -e "$data_dir/member" ] || fail "error: $data_dir has a member's data"
{_WAKE_KUBELET}
kubeadm join "$@"
"""
_UPLOAD = f"""{NO_PROXY}
file=; trap 'rm -f "$file"' EXIT; fail_on_signals
umask 077; mkdir -p {jobs.JOB_DIR}; file=$(mktemp -p {jobs.JOB_DIR})
cat >"$file"; [ "$(wc -c <"$file")" = "$length" ] || fail "the configuration arrived in part"
kubeadm init phase upload-certs --upload-certs --config "$file"
"""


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
    _start(host, _PREFLIGHT, inputs, {}, is_in_use="yes" * inputs.is_in_use, **more)


def start(host: Host, inputs: Inputs, patches: Mapping[str, str], data_dir: str) -> None:
    """With no `data_dir`, etcd is external."""
    _start(host, _JOIN, inputs, patches, data_dir=data_dir)


def _start(
    host: Host, script: str, inputs: Inputs, patches: Mapping[str, str], **more: str
) -> None:
    texts = {"config": inputs.configuration, "discovery": inputs.discovery}
    texts |= {f"patches/{name}": text for name, text in patches.items()}
    writes = (f"put_text {INPUT_DIR}/{name} 600 {shlex.quote(texts[name])}\n" for name in texts)
    ignored = ",".join(inputs.ignored_checks)
    jobs.start(host, f"{_BEGIN}{''.join(writes)}{script}", ignored=ignored, **more)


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
    # In blocks, since a database's length grows by leaps.
    script = 'stat -c %b "$data_dir"/member/snap/* 2>/dev/null || true'
    return 512 * max(map(int, host.run(script, data_dir=data_dir).split()), default=0)


def etcd_complaint(host: Host, levels: Sequence[str]) -> str:
    script = f"""
logs=$(find /var/log/pods/kube-system_etcd-*/etcd -name '*.log' -newer {jobs.JOB_DIR}/job.main \\
  2>/dev/null) || true
[ -z "$logs" ] || grep -hE "\\"level\\":\\"($levels)\\"" $logs | sort | tail -n 1
"""
    return last_complaint(host.run(script, levels="|".join(levels)), levels)


def upload_certificates(host: Host, config: KubeadmConfig) -> str:
    """The key that `kubeadm join --certificate-key` takes."""
    text = config.text.encode()
    output = host.run(_UPLOAD, 120, text, length=str(len(text))).decode(errors="replace")
    keys: list[str] = re.findall(r"(?m)^[0-9a-f]{64}$", output)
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
    return (
        host.run('[ ! -S "${socket#unix://}" ] || echo "$socket"', socket=donors).decode().strip()
    )
