"""The short-lived credentials of a join."""

import base64
import hmac
import secrets
import string
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.kube.api import SYSTEM, Api, ignoring
from kubectl_etcd.kube.login import Login
from kubectl_etcd.kube.references import CLUSTER_INFO

SECRETS = f"{SYSTEM}/secrets"
ALPHABET = string.ascii_lowercase + string.digits


def random_word(length: int) -> str:
    return "".join(secrets.choice(ALPHABET) for _ in range(length))


def issue(api: Api, token_id: str, seconds: float) -> str:
    """A new bootstrap token. Its ID is the operation's, so that any later run can revoke it."""
    revoke(api, token_id)
    expiry = datetime.now(UTC) + timedelta(seconds=seconds)
    document = {
        "metadata": {"name": f"bootstrap-token-{token_id}"},
        "type": "bootstrap.kubernetes.io/token",
        "stringData": {
            "description": "For one join by kubectl etcd",
            "token-id": token_id,
            "token-secret": (secret := random_word(16)),
            "expiration": f"{expiry:%Y-%m-%dT%H:%M:%SZ}",
            "usage-bootstrap-authentication": "true",
            "usage-bootstrap-signing": "true",
            "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
        },
    }
    with ignoring(409):  # a try that seemed to fail may have worked
        api.create(SECRETS, document)
        return f"{token_id}.{secret}"
    stored = api.get(f"{SECRETS}/bootstrap-token-{token_id}")["data"]["token-secret"]
    return f"{token_id}.{base64.b64decode(stored).decode()}"


def is_public(api: Api) -> bool:
    """Whether cluster-info can be read with no credentials."""
    anonymous = Api(replace(api.kubeconfig, login=Login(), impersonation=()), api.seconds)
    try:
        return bool(anonymous.get(CLUSTER_INFO))
    except Failure:
        return False


def is_signed(api: Api, token: str) -> bool:
    """kubeadm would wait for this too, but five seconds at a time."""
    token_id, _, secret = token.partition(".")
    data = api.get(CLUSTER_INFO).get("data", {})
    # An earlier token of the same ID may have left its own signature.
    header, _, signature = data.get(f"jws-kubeconfig-{token_id}", "").partition("..")
    signed = f"{header}.{_encoded(data.get('kubeconfig', '').encode())}"
    return bool(signature == _encoded(hmac.digest(secret.encode(), signed.encode(), "sha256")))


def _encoded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def revoke(api: Api, token_id: str) -> None:
    api.delete(f"{SECRETS}/bootstrap-token-{token_id}")


def revoke_uploaded_certificates(api: Api) -> None:
    if uploaded := api.find(f"{SECRETS}/kubeadm-certs"):
        api.delete(f"{SECRETS}/kubeadm-certs", uploaded["metadata"]["uid"])
        for owner in uploaded["metadata"].get("ownerReferences", ()):
            if owner["name"].startswith("bootstrap-token-"):
                api.delete(f"{SECRETS}/{owner['name']}", owner["uid"])
