"""Bringing a host what it needs, and `kubeadm join`."""

import json
import re
import shlex
from collections.abc import Sequence
from typing import Any

from kubectl_etcd.core.addresses import split, with_port
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.hosts import Addon, HostFacts
from kubectl_etcd.core.inheritance import ADMIN_CONF, SUPER_ADMIN_CONF
from kubectl_etcd.core.intent import Arrival
from kubectl_etcd.core.nodes import (
    ASIDE_FOLDER,
    DEFAULT_PKI_DIR,
    KUBERNETES_DIR,
    MANIFESTS_DIR,
    STATE_DIR,
    KubeadmConfig,
)
from kubectl_etcd.core.words import release_of
from kubectl_etcd.hosts import jobs
from kubectl_etcd.hosts.host import Host, copy
from kubectl_etcd.kubeadm.etcd_log import last_complaint
from kubectl_etcd.kubeadm.paths import ADDON_DIR, CARRIED_LIST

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
waker=$!; trap 'kill $waker 2>/dev/null || true' EXIT
"""
# kubeadm objects to anything in the data folder, even lost+found or data that was set aside.
_KUBEADM = f"""{_WAKE_KUBELET}
(umask 077; printf %s "$configuration" >job.input)
ignore=
if ! ls -A "$data_dir" 2>/dev/null | grep -qvxF -e lost+found -e {ASIDE_FOLDER}; then
  ignore=--ignore-preflight-errors=DirAvailable-$(printf %s "$data_dir" | tr / -)
fi
kubeadm join $phase --config job.input $ignore
"""
_RECEIVE = f"""
umask 077; mkdir -p {STATE_DIR}
printf '%s\\n' "$files" >>{CARRIED_LIST}
tar -xpf - -C /
"""
_UPLOAD = f"""
file=; trap 'rm -f "$file"' EXIT; fail_on_signals
umask 077; mkdir -p {jobs.JOB_DIR}; file=$(mktemp -p {jobs.JOB_DIR})
cat >"$file"
kubeadm init phase upload-certs --upload-certs --config "$file"
"""


def carry(donor: Host, heir: Host, files: Sequence[str], seconds: float) -> None:
    if not files:
        return
    send = 'printf "%s\\n" "$files" | sed "s,^/,./," | tar -chf - -C / -T -'
    copy(donor, send, heir, _RECEIVE, seconds, files="\n".join(files))


def make_folders(host: Host, donor: Host, config: KubeadmConfig) -> None:
    """A volume of type Directory must exist, even one that only holds logs."""
    listed = "\n".join(volume.host_path for volume in config.extra_volumes)
    loop = 'printf "%s\\n" "$paths" | while IFS= read -r path; do {}; done'
    if listed:
        found = donor.run(loop.format('[ ! -d "$path" ] || echo "$path"'), paths=listed).decode()
        host.run("umask 077; " + loop.format('[ -z "$path" ] || mkdir -p "$path"'), paths=found)


def configuration(
    config: KubeadmConfig,
    arrival: Arrival,
    facts: HostFacts,
    *,
    token: str,
    ca_pins: frozenset[str],
    api_port: int,
    cri_socket: str,
    has_keys: bool,
) -> str:
    has_v1beta4 = (release_of(facts.kubeadm_version) or ()) >= (1, 31)
    registration: dict[str, Any] = {"name": arrival.name}
    if cri_socket:
        registration["criSocket"] = cri_socket
    if arrival.address != facts.default_address:
        flag = {"name": "node-ip", "value": arrival.address}
        registration["kubeletExtraArgs"] = [flag] if has_v1beta4 else {"node-ip": arrival.address}
    discovery = {
        "apiServerEndpoint": with_port(*split(config.endpoint, api_port)),
        "token": token,
        "caCertHashes": sorted(ca_pins),
    }
    control_plane: dict[str, Any] = {
        "localAPIEndpoint": {"advertiseAddress": arrival.address, "bindPort": api_port}
    }
    if not has_keys:  # told that the keys will be downloaded, the preflight does without them
        control_plane["certificateKey"] = "0" * 64
    document = {
        "apiVersion": f"kubeadm.k8s.io/{'v1beta4' if has_v1beta4 else 'v1beta3'}",
        "kind": "JoinConfiguration",
        "caCertPath": f"{config.pki_dir}/ca.crt",
        "discovery": {"bootstrapToken": discovery},
        "nodeRegistration": registration,
        "controlPlane": control_plane,
    }
    if has_v1beta4:  # the plugin judges for itself whether a learner is still catching up
        document["timeouts"] = {"etcdAPICall": "24h"}
    return json.dumps(document)


def start(host: Host, config: KubeadmConfig, document: str, *, only_preflight: bool) -> None:
    phase = "phase preflight" if only_preflight else ""
    jobs.start(host, _KUBEADM, configuration=document, phase=phase, data_dir=config.data_dir)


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


def install_addons(host: Host, addons: Sequence[Addon]) -> None:
    """Last of all, since a pod like kube-vip needs the node's own API server."""
    write = f"""
umask 077; cat >{MANIFESTS_DIR}/.new; mv {MANIFESTS_DIR}/.new "{MANIFESTS_DIR}/$file"
"""
    for addon in addons:
        # Only the first node ever has super-admin.conf.
        host.run(
            write, stdin=addon.text.replace(SUPER_ADMIN_CONF, ADMIN_CONF).encode(), file=addon.file
        )
    host.run(f"""
for file in {ADDON_DIR}/*; do
  [ -f "$file" ] || continue
  sed -i s,{SUPER_ADMIN_CONF},{ADMIN_CONF},g "$file"; mv "$file" {MANIFESTS_DIR}/
done
rm -rf {ADDON_DIR} {CARRIED_LIST} {jobs.JOB_DIR}
""")


def upload_certificates(host: Host, config: KubeadmConfig) -> str:
    """The key that `kubeadm join --certificate-key` takes."""
    output = host.run(_UPLOAD, 120, config.text.encode()).decode(errors="replace")
    keys: list[str] = re.findall(r"(?m)^[0-9a-f]{64}$", output)
    if not keys:
        raise Failure(f"kubeadm on {host.name} printed no certificate key.")
    return keys[-1]


def printed_command(
    config: KubeadmConfig,
    arrival: Arrival,
    token: str,
    ca_pins: frozenset[str],
    key: str,
    api_port: int,
) -> str:
    words = ["kubeadm", "join", with_port(*split(config.endpoint, api_port)), "--token", token]
    for pin in sorted(ca_pins):
        words += ["--discovery-token-ca-cert-hash", pin]
    words += ["--control-plane", "--certificate-key", key]
    if arrival.address:
        words += ["--apiserver-advertise-address", arrival.address]
    return shlex.join(words)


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
