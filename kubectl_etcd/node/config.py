"""The ClusterConfiguration in kubeadm-config, v1beta3 or v1beta4."""

from collections import defaultdict
from typing import Any

import yaml

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.addresses import canonical
from kubectl_etcd.core.model.nodes import (
    API_SERVER,
    DEFAULT_DATA_DIR,
    DEFAULT_PKI_DIR,
    ETCD,
    ExternalEtcd,
    Flags,
    KubeadmConfig,
    Volume,
)

SECTIONS = {
    API_SERVER: "apiServer",
    "kube-controller-manager": "controllerManager",
    "kube-scheduler": "scheduler",
}


def parse(text: str) -> KubeadmConfig:
    try:
        return _read(yaml.safe_load(text), text)
    except (yaml.YAMLError, AttributeError, KeyError, TypeError) as error:
        cause = " ".join(str(error).split())
        raise Failure(
            f"The ClusterConfiguration in kubeadm-config is malformed ({cause}). To fix it:\n"
            "  kubectl -n kube-system edit configmap kubeadm-config"
        ) from None


def _read(document: dict[str, Any], text: str) -> KubeadmConfig:
    etcd, networking = document.get("etcd") or {}, document.get("networking") or {}
    local, external = etcd.get("local") or {}, etcd.get("external")
    sections = {name: document.get(key) or {} for name, key in SECTIONS.items()} | {ETCD: local}
    return KubeadmConfig(
        kubernetes_version=str(document["kubernetesVersion"]),
        endpoint=str(document.get("controlPlaneEndpoint") or ""),
        pki_dir=(document.get("certificatesDir") or DEFAULT_PKI_DIR).rstrip("/"),
        data_dir=(local.get("dataDir") or DEFAULT_DATA_DIR).rstrip("/"),
        dns_domain=networking.get("dnsDomain") or KubeadmConfig.dns_domain,
        service_subnet=networking.get("serviceSubnet") or KubeadmConfig.service_subnet,
        external=_external(external) if external else None,
        learner_mode=(document.get("featureGates") or {}).get("EtcdLearnerMode", True),
        cert_sans=tuple(canonical(str(n)) for n in sections[API_SERVER].get("certSANs") or ()),
        extra_flags={name: _flags(section.get("extraArgs")) for name, section in sections.items()},
        extra_volumes=tuple(
            Volume(volume["hostPath"].rstrip("/") or "/", volume["mountPath"])
            for section in sections.values()
            for volume in section.get("extraVolumes") or ()
        ),
        text=text,
    )


def _external(section: dict[str, Any]) -> ExternalEtcd:
    files = (section.get(key) or "" for key in ("caFile", "certFile", "keyFile"))
    return ExternalEtcd(tuple(section["endpoints"]), *files)


def _flags(extra: dict[str, Any] | list[dict[str, Any]] | None) -> Flags:
    """A map in v1beta3; in v1beta4 a list, in which a name may repeat."""
    pairs = (
        extra.items() if isinstance(extra, dict) else ((e["name"], e["value"]) for e in extra or ())
    )
    flags: dict[str, tuple[str, ...]] = defaultdict(tuple)
    for name, value in pairs:
        flags[name] += (str(value).lower() if isinstance(value, bool) else str(value),)
    return dict(flags)
