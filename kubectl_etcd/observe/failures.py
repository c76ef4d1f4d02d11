"""What to say when etcd cannot be read at all."""

from kubectl_etcd.connect.etcd import Reply
from kubectl_etcd.core import advice
from kubectl_etcd.core.findings import Unreadable
from kubectl_etcd.core.model.addresses import host_of
from kubectl_etcd.core.model.cluster import Effort
from kubectl_etcd.core.safety.health import Probe
from kubectl_etcd.core.safety.verdicts import Objection
from kubectl_etcd.core.words import command
from kubectl_etcd.observe.kubernetes import Kubernetes

_BY_SSH = command("status", "--endpoints", "ADDRESS", "--host-access", "ssh")
_AROUND_THE_API = f"{_BY_SSH}\n{command('status', '--endpoints', 'ADDRESS', '--pki-dir', 'DIR')}"
_WITHOUT_THE_API = "To reach etcd without the API, run this on a control-plane node, or:"


def no_route(kube: Kubernetes, obstacles: list[str]) -> Unreadable:
    if kube.is_empty:
        return Unreadable("split-brain", advice.about_empty_api(kube.error))
    if kube.config and kube.config.external:
        message = "etcd is external, and has no pod to ask. Give SSH access, or its certificates:"
        return Unreadable("quorum", Objection(message, _AROUND_THE_API))
    if kube.config:
        finding, cause = "quorum", "No etcd pod is known to the API"
    else:
        finding, cause = "api-unavailable", f"Kubernetes cannot be read: {kube.error.rstrip('.')}"
    tried = "".join(f"\n  {obstacle}" for obstacle in obstacles[:3])
    return Unreadable(finding, Objection(f"{cause}.{tried}\n{_WITHOUT_THE_API}", _AROUND_THE_API))


def no_answer(kube: Kubernetes, replies: list[Reply], effort: Effort) -> Unreadable:
    causes: dict[str, list[str]] = {}
    for probe in (reply.probe for reply in replies):
        causes.setdefault(_cause(probe), []).append(host_of(probe.url))
    lines = [f"  {', '.join(hosts)}: {cause}" for cause, hosts in causes.items()]
    if kube.error:
        lines.append(f"  the API: {kube.error}")
    finding, way = _way_out(replies, effort)
    message = "\n".join(["No etcd member could be read.", *lines, way.message])
    return Unreadable("split-brain" if kube.is_empty else finding, Objection(message, way.fix))


def _cause(probe: Probe) -> str:
    if probe.status:
        return "answers, but gives no member list"
    if probe.tls_failure:
        return f"fails TLS: {probe.tls_failure}"
    if probe.accepts and probe.silent_from:
        return "accepts connections, but does not answer in time"
    return "does not answer" if probe.silent_from else probe.obstacle or "does not answer"


def _way_out(replies: list[Reply], effort: Effort) -> tuple[str, Objection]:
    probes, longer = [reply.probe for reply in replies], command("status", advice.more_time(effort))
    if any(probe.tls_failure for probe in probes):
        message = "Check the credentials. To see whether any have expired, on a control-plane node:"
        return "tls-failure", Objection(message, "kubeadm certs check-expiration")
    if any(reply.is_route_slow for reply in replies):
        message = (
            "The route to etcd is slow. Go around it with --pki-dir or SSH, or allow more time:"
        )
        return "quorum", Objection(message, longer)
    if any(probe.status or (probe.accepts and probe.silent_from) for probe in probes):
        return "quorum", Objection(
            "etcd runs, and is slow or has no quorum. To wait longer:", longer
        )
    if any(probe.silent_from for probe in probes):
        message = "Name a member that runs with --endpoints. To see if one does, on its host:"
        return "quorum", Objection(message, "ss -ltnp 'sport = :2379'")
    if effort.ssh:
        host = host_of(probes[0].url) if probes else "HOST"
        return "quorum", Objection("To try the login:", advice.try_ssh(effort, host))
    return "quorum", Objection(_WITHOUT_THE_API, _AROUND_THE_API)
