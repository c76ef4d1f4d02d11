"""Restarting an API server with other flags."""

from collections.abc import Callable, Mapping, Sequence

from kubectl_etcd.core.model.manifest import with_flag
from kubectl_etcd.core.model.nodes import API_SERVER, MANIFESTS_DIR, Flags
from kubectl_etcd.hosts import files, safety_net
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.node.installations import pod_in

MANIFEST = f"{MANIFESTS_DIR}/{API_SERVER}.yaml"


def manifest_of(host: Host, path: str = MANIFEST) -> str:
    return host.run(Script("files/read"), path=path).decode()


def with_flags(manifest: str, values: Mapping[str, str]) -> str:
    for flag, value in values.items():
        manifest = with_flag(manifest, flag, value)
    return manifest


def arm_return(host: Host, manifest: str, changed: str, url: str, seconds: int) -> None:
    script = Script("api-server/restore-manifest")
    safety_net.arm(host, seconds, script, manifest=manifest, changed=changed, url=url)


def install(host: Host, manifest: str, port: int) -> None:
    script, data = Script("api-server/replace-manifest"), manifest.encode()
    host.run(script, 90, data, port=str(port), whole=files.fingerprint(data))


def revive(host: Host, copies: Sequence[str], change: Callable[[Flags], Mapping[str, str]]) -> None:
    """The copies of its manifest are changed too, since the kubelet may run one of them."""
    for path in (MANIFEST, *copies):
        manifest = manifest_of(host, path)
        if (pod := pod_in(manifest.encode())) and (values := change(pod.flags)):
            files.write(host, path, with_flags(manifest, values).encode())
    host.run(Script("api-server/revive"), 90)
