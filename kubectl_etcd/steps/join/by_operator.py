"""A join that the operator runs, from a printed command."""

import contextlib

from kubectl_etcd.core.model.intent import Stage
from kubectl_etcd.core.model.members import Member
from kubectl_etcd.kube import references, tokens
from kubectl_etcd.node import join as kubeadm
from kubectl_etcd.node import kubectl
from kubectl_etcd.steps.join.newcomer import Newcomer
from kubectl_etcd.support.process import TimedOut

SIGNING_SECONDS = 10


def join(new: Newcomer) -> None:
    member = new.member()
    new.save(Stage.STARTED)
    if not member or not member.name:
        _print_command(new)

    def promoted() -> Member | None:
        if found := new.member():
            role = "learner" if found.is_learner else "voter"
            new.control.note(f"member {found.hex_id} at {found.addresses[0]} is a {role}")
        return found if found and not found.is_learner else None

    voter = new.control.wait("the new node to join", promoted, pause=2)
    new.save(Stage.STARTED, voter.name, voter.addresses[0])


def _print_command(new: Newcomer) -> None:
    tokens.revoke_uploaded_certificates(new.api)
    if donor := new.donor():
        key = kubeadm.upload_certificates(donor.host, new.observer.config)
    else:
        key = "KEY"
        lead = "On a control-plane node, as root. The last line that it prints is KEY:"
        new.control.reporter.instruct(lead, kubeadm.upload_by_hand(new.observer.config))
    command = kubeadm.printed_command(
        new.arrival, _discovery(new), key, new.options.ignored_preflight
    )
    lead = "On the new node, as root. It opens the cluster's keys, so keep it secret:"
    new.control.reporter.instruct(lead, command)


def _discovery(new: Newcomer) -> str:
    """The usual command needs cluster-info to be open to anyone, and signed."""
    api, token = new.api, new.issue_token()
    if tokens.is_public(api):
        with contextlib.suppress(TimedOut):
            new.control.wait(
                "a signature", lambda: tokens.is_signed(api, token), 0.2, SIGNING_SECONDS
            )
            return kubeadm.by_token(new.server, token, new.observer.cluster.ca_pins)
    ca = references.cluster_info(api)[1] or api.ca
    return kubeadm.by_file(kubectl.kubeconfig(new.server, ca, {"token": token}))
