"""What to say when etcd cannot be read at all."""

from kubectl_etcd.core.addresses import host_of
from kubectl_etcd.etcd.client import EtcdError
from kubectl_etcd.operations.kubernetes_side import Kubernetes
from kubectl_etcd.operations.probing import Reply

_WAIT_LONGER = "Allow more time with --request-timeout=30s"


def no_way_in(kube: Kubernetes, obstacles: list[str]) -> str:
    if kube.config and kube.config.external:
        return "etcd is external, and has no pod to ask. Give SSH access, or its certificates."
    if kube.config:
        cause = "No etcd pod is known to the API"
    else:
        cause = f"Kubernetes cannot be read: {kube.error.rstrip('.')}"
    tried = "".join(f"\n  {obstacle}" for obstacle in obstacles[:3])
    return (
        f"{cause}.{tried}\nTo reach etcd without the API, run this on a control-plane node, or:\n"
        "  kubectl etcd status --endpoints ADDRESS --host-access ssh\n"
        "  kubectl etcd status --endpoints ADDRESS --pki-dir DIR"
    )


def no_answer(kube: Kubernetes, replies: list[Reply]) -> str:
    causes: dict[str, list[str]] = {}
    for probe in (reply.probe for reply in replies):
        if probe.status:
            cause = "answers, but gives no member list"
        elif probe.tls_failure:
            cause = f"fails TLS: {probe.tls_failure}"
        else:
            cause = "does not answer" if probe.silent_from else probe.obstacle or "does not answer"
        causes.setdefault(cause, []).append(host_of(probe.url))
    lines = [f"  {', '.join(hosts)}: {cause}" for cause, hosts in causes.items()]
    if kube.error:
        lines.append(f"  the API: {kube.error}")
    advice = "Check the credentials, or name a member that runs with --endpoints."
    if any(reply.is_route_slow for reply in replies):
        advice = f"The way in is slow. {_WAIT_LONGER}, or go around it with --pki-dir or SSH."
    return "\n".join(["No etcd member could be read.", *lines, advice])


def answers_ceased(error: EtcdError) -> str:
    return (
        f"{error}\nIts members answered a moment ago, so it may be overloaded or have just lost "
        f"its leader. Run the command again. {_WAIT_LONGER} if this recurs."
    )
