"""What every change does before it takes the lock."""

from kubectl_etcd.core.cluster import Cluster
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.verdicts import Refused, refusals
from kubectl_etcd.operations import lock
from kubectl_etcd.operations.options import Conduct
from kubectl_etcd.operations.reporter import Proposal, Reporter
from kubectl_etcd.operations.session import Session

DRY_RUN = "This was a dry run: nothing was changed."


def first_look(session: Session, reporter: Reporter) -> Cluster:
    cluster = session.observe()
    if cluster.lock_holder:
        lock.outlast_dead_holder(session, reporter)
        cluster = session.observe()
    return cluster


def seek_consent(
    session: Session, reporter: Reporter, conduct: Conduct, proposal: Proposal, question: str
) -> bool:
    """False for a dry run. `question` lacks only the cluster: "Remove cp1 from"."""
    reporter.propose(proposal)
    if refusals(proposal.verdicts):
        raise Refused(proposal.verdicts)
    if conduct.dry_run:
        return False
    api = session.maybe_api
    where = f'cluster "{api.kubeconfig.cluster}" ({api.server})' if api else "this cluster"
    if not reporter.confirm(f"{question} {where}?"):
        raise Failure("Cancelled: nothing was changed.")
    return True
