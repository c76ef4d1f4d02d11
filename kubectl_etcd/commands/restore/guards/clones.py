"""A restore or a recovery must not mistake a clone of the cluster's disks for the cluster."""

from collections.abc import Iterable

from kubectl_etcd.commands.restore.plan import RestoreCase
from kubectl_etcd.core.model.restore_observation import MemberHost
from kubectl_etcd.core.safety.case import Remarks
from kubectl_etcd.core.safety.verdicts import Objection
from kubectl_etcd.core.words import listed


def _hosts(hosts: Iterable[MemberHost]) -> str:
    """Clones share their names."""
    return listed(f"{host.name} ({host.address})" for host in hosts)


def which_cluster(case: RestoreCase) -> Remarks:
    observation, leads = case.observation, case.observation.leads
    named, known = observation.groups_at(leads.named), observation.groups_at(leads.listed)
    is_confirmed = any(leads.server in (*h.servers, *h.addresses) for h in observation.own_hosts)
    if named:
        if leads.is_named_by_variable and leads.server and not known and not is_confirmed:
            yield Objection(
                f"a KUBECTL_ETCD_ variable leads to {_hosts(named[0])}, and no kubeconfig there "
                f"names {leads.server}, as yours does. One cluster may be a clone of the other.\n"
                "Name a host of the cluster that is meant, with --endpoints ADDRESS."
            )
        if known and not any(group in known for group in named):
            yield Objection(
                f"your kubeconfig leads to {_hosts(known[0])}, and no member list ties that to "
                f"{_hosts(named[0])}. One may be a clone of the other.\n"
                "Choose the kubeconfig of the hosts that you named, with --context or --kubeconfig."
            )
        return
    rivals = (
        [g for g in known if any(map(observation.view_from, g))] if known else observation.groups
    )
    if len(rivals) > 1:
        lines = "".join(f"  {_hosts(group)}\n" for group in rivals)
        yield Objection(
            "these hosts share a CA, but no member list ties them together, so some may be "
            f"clones.\n{lines}Name a host of each line that is meant, with --endpoints ADDRESS."
        )
        return
    made_it = [h for h in observation.hosts_with_ca if any(map(h.runs, leads.snapshot_members))]
    if rivals and made_it and all(host in observation.outsiders for host in made_it):
        yield Objection(
            f"your kubeconfig leads to {_hosts(rivals[0])}, but the snapshot is of "
            f"{_hosts(made_it)}, and no member list ties the two together.\n"
            "Name a host of the cluster that is meant, with --endpoints ADDRESS."
        )
    if rivals and not known and leads.server and not is_confirmed:
        yield Objection(
            f"only the CA ties {_hosts(rivals[0])} to your kubeconfig: no kubeconfig there names "
            f"{leads.server}. One cluster may be a clone of the other.\n"
            "Name a host of the cluster that is meant, with --endpoints ADDRESS."
        )


def same_machines(case: RestoreCase) -> Remarks:
    """A clone in a network of its own has the very same addresses."""
    if case.begun:
        return  # the Nodes are the snapshot's until each kubelet has reported
    hosts, boots = (*case.keepers, *case.fenced), case.observation.leads.boots
    pairs = [(host, boots[at]) for host in hosts for at in host.addresses if at in boots]
    others = [host for host, boot in pairs if boot.machine_id not in ("", host.machine_id)]
    what = "machine ID"
    # One host may have restarted just now, but while the API serves not all of them have.
    # Under an alarm the API serves, and no kubelet can report.
    is_stale = any(probe.status and probe.status.errors for probe in case.observation.own_probes)
    if (
        not others
        and not is_stale
        and all(boot.boot_id not in ("", host.boot_id) for host, boot in pairs)
    ):
        others, what = [host for host, _ in pairs], "boot ID"
    if others:
        yield Objection(
            f"the {what} on {_hosts(others)} is not that of the Ready Node at that address, so "
            "SSH may lead to a clone.\nSee to --context and your SSH settings. If it is the right "
            "machine, restart its kubelet, and run this again in a minute."
        )


def survivors_peers(case: RestoreCase) -> Remarks:
    observation, survivor = case.observation, case.survivor
    absent = [member for member in case.unfenced if not observation.has_lost_its_address(member)]
    peers = [host for host in observation.outsiders if any(map(host.runs, absent))]
    if survivor and peers:
        yield Objection(
            f"{_hosts([survivor])} may be a clone: its data lists {_hosts(peers)}, and no member "
            "list there has its address.\nIf they are one cluster, name them with --endpoints "
            "ADDRESS. If it is a clone, cut it and your SSH settings off from them."
        )


def old_members(case: RestoreCase) -> Remarks:
    """Those that a recovery left behind look like a clone, but for their endpoint."""
    observation = case.observation
    named = [host for host in observation.outsiders if any(map(host.runs, case.unfenced))]
    if case.keepers and (old := [h for h in observation.former_peers if h not in named]):
        addresses = ",".join(host.address for host in (*case.keepers, *old))
        yield Objection(
            f"{_hosts(old)} may be old members: their data lists a host of this cluster, and they "
            "name its endpoint. They would not be fenced.\n"
            f"Stop them yourself, or to count them as this cluster's, add --endpoints {addresses}.",
            acceptable=True,
        )
