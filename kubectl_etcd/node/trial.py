"""Tries each request that a join makes of the API, with the credentials that it would use."""

import base64
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from kubectl_etcd.core.fitness import Problem
from kubectl_etcd.core.inheritance import ADMIN_CONF
from kubectl_etcd.core.model.nodes import KUBELET_CONF, Node
from kubectl_etcd.core.settings.model import Tree
from kubectl_etcd.core.words import listed
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.node.kubectl import NO_KUBECTL, Answer, Client, kubeconfig
from kubectl_etcd.support.threads import each, spawn

# The controller manager may have just died with its node, and its lease has to run out.
SIGNING_SECONDS = 45
# Of a common name, as the library insists.
LONGEST_NAME = 64
NODES, PODS = "/api/v1/nodes", "/api/v1/namespaces/kube-system/pods"
REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
ADMINS = "kubeadm:cluster-admins"
TOKENS = "system:bootstrappers:kubeadm:default-node-token"
# kubeadm's own ClusterRoleBindings, each with its role and its group.
_MAY_READ = ("kubeadm:get-nodes", "kubeadm:get-nodes", TOKENS)
_MAY_ASK = ("kubeadm:kubelet-bootstrap", "system:node-bootstrapper", TOKENS)
_APPROVED = "system:certificates.k8s.io:certificatesigningrequests:nodeclient"
_IS_APPROVED = ("kubeadm:node-autoapprove-bootstrap", _APPROVED, TOKENS)
_PASSED = ("", "AlreadyExists")


@dataclass(frozen=True)
class Untried:
    what: str
    why: str


Findings = Iterator[Problem | Untried]


@dataclass(frozen=True)
class Trial:
    name: str
    host: Host
    donor: Host
    donors_node: Node | None
    server: str
    ca: bytes
    token: str
    # Those that the new kubelet would have.
    proxy_variables: Mapping[str, str]
    pods: Mapping[str, Tree]

    def findings(self) -> list[Problem | Untried]:
        parts = (self._as_kubelet, self._as_admin, self._mirror_pods)
        return [found for part in each(lambda part: list(part()), parts) for found in part]

    def _as_kubelet(self) -> Findings:
        client = Client(self.host, kubeconfig(self.server, self.ca, {"token": self.token}))
        if (answer := client.get(f"{NODES}/{self.name}")).reason == NO_KUBECTL:
            client = replace(client, host=self.donor)
            answer = client.get(f"{NODES}/{self.name}")
        if answer.reason == NO_KUBECTL:
            yield Untried("the token and the kubelet's requests", "the hosts have no kubectl")
            return
        if answer.reason not in ("", "NotFound"):
            lead = "a bootstrap token cannot read Nodes"
            yield _problem("BootstrapToken", lead, answer, _MAY_READ)
            return
        client = replace(client, variables=self.proxy_variables)
        if (
            self.proxy_variables
            and (answer := client.get(f"{NODES}/{self.name}")).reason == "Failed"
        ):
            lead = f"with its proxy variables, the kubelet would not reach {self.server}"
            yield Problem(
                "KubeletProxy", f"{lead}: {answer.text}\n    Add that address to its NO_PROXY."
            )
            return
        user = self._certificate(client)
        if isinstance(user, Problem):
            yield user
            return
        if len(f"system:node:{self.name}") > LONGEST_NAME:
            yield Untried("registering the Node", "its name is too long for a trial certificate")
            return
        client = replace(client, kubeconfig=kubeconfig(self.server, self.ca, user))
        node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": self.name}}
        if (answer := client.create(f"{NODES}?dryRun=All", node)).reason not in _PASSED:
            yield _problem("NodeRegistration", "its kubelet could not register its Node", answer)

    def _certificate(self, client: Client) -> dict[str, str] | Problem:
        """As a kubelet asks for its first. This one lasts ten minutes, the least there is."""
        key, pem = ec.generate_private_key(ec.SECP256R1()), serialization.Encoding.PEM
        parts = {
            NameOID.ORGANIZATION_NAME: "system:nodes",
            NameOID.COMMON_NAME: f"system:node:{self.name}"[:LONGEST_NAME],
        }
        subject = x509.Name([x509.NameAttribute(oid, value) for oid, value in parts.items()])
        request = x509.CertificateSigningRequestBuilder(subject).sign(key, hashes.SHA256())
        spec = {
            "request": base64.b64encode(request.public_bytes(pem)).decode(),
            "signerName": "kubernetes.io/kube-apiserver-client-kubelet",
            "usages": ["digital signature", "client auth"],
            "expirationSeconds": 600,
        }
        metadata = {"generateName": "kubectl-etcd-"}
        answer = client.create(REQUESTS, {"metadata": metadata, "spec": spec})
        if answer.reason:
            lead = "a bootstrap token cannot ask for a kubelet's certificate"
            return _problem("KubeletCertificate", lead, answer, _MAY_ASK)
        path, status = f"{REQUESTS}/{answer.body['metadata']['name']}", Tree()
        deadline = time.monotonic() + SIGNING_SECONDS
        while "certificate" not in status and time.monotonic() < deadline:
            time.sleep(0.2)
            status = client.get(path).body.get("status", status)
        spawn(lambda: Client(self.donor, ADMIN_CONF).delete(path)).exception()
        if "certificate" not in status:
            return Problem("KubeletCertificate", _why_unsigned(status))
        form = serialization.PrivateFormat.TraditionalOpenSSL
        secret = base64.b64encode(key.private_bytes(pem, form, serialization.NoEncryption()))
        return {
            "client-certificate-data": status["certificate"],
            "client-key-data": secret.decode(),
        }

    def _as_admin(self) -> Findings:
        """The new admin.conf is of this group, whichever the donor's is of."""
        flags = ("--as=kubernetes-admin", f"--as-group={ADMINS}")
        answer = Client(self.donor, ADMIN_CONF, flags=flags).get(f"{PODS}?limit=1")
        if answer.reason == "Forbidden":
            lead = "the new admin.conf would be refused"
            yield _problem("ClusterAdmins", lead, answer, (ADMINS, "cluster-admin", ADMINS))
        elif answer.reason:
            yield Untried("the new admin.conf", f"on {self.donor.name}, {answer.text}")

    def _mirror_pods(self) -> Findings:
        """A kubelet may create them only for a Node that exists, so the donor's stands in."""
        if not (node := self.donors_node):
            yield Untried("the new mirror pods", f"{self.donor.name} has no Node")
            return
        client = Client(self.donor, KUBELET_CONF)
        owner = {"apiVersion": "v1", "kind": "Node", "name": node.name, "uid": node.uid}

        def create(component: str) -> Answer:
            pod = self.pods[component]
            metadata = pod["metadata"] | {
                "name": f"{component}-{self.name}",
                "annotations": pod["metadata"]["annotations"]
                | {"kubernetes.io/config.mirror": "0"},
                "ownerReferences": [owner | {"controller": True}],
            }
            spec = pod["spec"] | {"nodeName": node.name}
            return client.create(f"{PODS}?dryRun=All", pod | {"metadata": metadata, "spec": spec})

        answers = dict(zip(self.pods, each(create, self.pods), strict=True))
        if failed := [name for name in answers if answers[name].reason not in _PASSED]:
            answer = answers[failed[0]]
            if answer.reason in (NO_KUBECTL, "Unauthorized", "Failed"):
                yield Untried("the new mirror pods", f"on {self.donor.name}, {answer.text}")
            else:
                yield _problem("MirrorPods", f"the API refuses a pod for {listed(failed)}", answer)


def _problem(check: str, lead: str, answer: Answer, binding: tuple[str, ...] = ()) -> Problem:
    cure = _to_bind(*binding) if binding and answer.reason == "Forbidden" else ""
    return Problem(check, f"{lead}: {answer.text}{cure}")


def _to_bind(name: str, role: str, group: str) -> str:
    command = f"kubectl create clusterrolebinding {name} --clusterrole={role} --group={group}"
    return f". If kubeadm's binding for that is missing:\n    {command}"


def _why_unsigned(status: Tree) -> str:
    lead = "a request for a kubelet's certificate"
    conditions = {condition["type"]: condition for condition in status.get("conditions") or ()}
    if ended := conditions.get("Denied") or conditions.get("Failed"):
        return f"{lead} was turned down: {ended.get('message') or ended.get('reason')}"
    if "Approved" in conditions:
        return (
            f"{lead} was not signed within {SIGNING_SECONDS} s. Read the controller manager's log"
        )
    return (
        f"{lead} was not approved within {SIGNING_SECONDS} s. See that a controller manager runs"
        f"{_to_bind(*_IS_APPROVED)}"
    )
