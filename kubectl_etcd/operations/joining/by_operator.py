"""A join that the operator runs, from a printed command."""

import contextlib

from kubectl_etcd.core.intent import Stage
from kubectl_etcd.core.members import Member
from kubectl_etcd.kube import references, tokens
from kubectl_etcd.kubeadm import join as kubeadm
from kubectl_etcd.kubeadm import kubectl
from kubectl_etcd.operations.joining.newcomer import Newcomer, issue_token
from kubectl_etcd.support.process import TimedOut

SIGNING_SECONDS = 10


def join(new: Newcomer) -> None:
    run, member = new.run, new.member()
    new.record(Stage.STARTED)
    if not member or not member.name:
        _print_command(new)

    def promoted() -> Member | None:
        if found := new.member():
            role = "learner" if found.is_learner else "voter"
            run.reporter.note(f"member {found.hex_id} at {found.addresses[0]} is a {role}")
        return found if found and not found.is_learner else None

    voter = run.wait("the new node to join", promoted, pause=2)
    new.record(Stage.STARTED, voter.name, voter.addresses[0])


def _print_command(new: Newcomer) -> None:
    run = new.run
    tokens.revoke_uploaded_certificates(run.session.api)
    if donor := new.donor():
        key = kubeadm.upload_certificates(donor.host, run.config)
    else:
        key = "KEY"
        lead = "On a control-plane node, as root. The last line that it prints is KEY:"
        run.reporter.instruct(lead, kubeadm.upload_by_hand(run.config))
    command = kubeadm.printed_command(
        new.arrival, _discovery(new), key, run.conduct.ignored_preflight
    )
    lead = "On the new node, as root. It opens the cluster's keys, so keep it secret:"
    run.reporter.instruct(lead, command)


def _discovery(new: Newcomer) -> str:
    """The usual command needs cluster-info to be open to anyone, and signed."""
    run, api, token = new.run, new.run.session.api, issue_token(new.run)
    if tokens.is_public(api):
        with contextlib.suppress(TimedOut):
            run.wait("a signature", lambda: tokens.is_signed(api, token), 0.2, SIGNING_SECONDS)
            return kubeadm.by_token(new.server, token, run.cluster.ca_pins)
    ca = references.cluster_info(api)[1] or api.ca
    return kubeadm.by_file(kubectl.kubeconfig(new.server, ca, {"token": token}))
