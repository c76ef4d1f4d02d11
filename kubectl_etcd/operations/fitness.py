"""Has each new host's own kubeadm check it while the plan is made, which changes nothing."""

from dataclasses import replace

from kubectl_etcd.core import fitness
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.fitness import Problem
from kubectl_etcd.core.hosts import HostFacts
from kubectl_etcd.core.intent import Arrival, Intent, Swap
from kubectl_etcd.core.planner import unchecked
from kubectl_etcd.core.settings.applying import kubelet_of
from kubectl_etcd.core.settings.model import Carried
from kubectl_etcd.core.survey import Survey
from kubectl_etcd.core.words import release_of
from kubectl_etcd.hosts.host import Host, Unreachable
from kubectl_etcd.kubeadm import dry_run, settings
from kubectl_etcd.kubeadm import join as kubeadm
from kubectl_etcd.operations.session import Session
from kubectl_etcd.operations.settings import api_port, kubelet_config
from kubectl_etcd.operations.surveyor import Surveyor
from kubectl_etcd.support.threads import each, spawn

# The plugin sees to the first itself. The others are for `kubeadm init` alone.
_NOT_OF_A_JOIN = ("DirAvailable", "ExternalEtcd")


class Fitness:
    """Each is checked until it has passed once."""

    def __init__(self, session: Session, surveyor: Surveyor, ignored: tuple[str, ...]) -> None:
        self._session, self._surveyor, self._ignored = session, surveyor, ignored
        self._problems: dict[str, tuple[Problem, ...]] = {}

    def complete(self, survey: Survey, intent: Intent) -> Survey:
        # While another run has the lock, a check could take a port from under its join.
        if survey.is_wanted and not survey.cluster.lock_holder:
            each(lambda swap: self._check(survey, swap), unchecked(survey, intent))
        return replace(survey, problems=dict(self._problems))

    def _check(self, survey: Survey, swap: Swap) -> None:
        new, reached, config = (
            swap.new,
            self._surveyor.newcomer(survey, swap),
            survey.cluster.config,
        )
        if not (new and new.host and reached and config) or self._problems.get(new.host) == ():
            return
        host, facts = reached
        own, wanted = map(release_of, (facts.kubeadm_version, config.kubernetes_version))
        is_ready = new.address in facts.addresses and own and wanted and own[:2] == wanted[:2]
        if not is_ready or facts.runs_job:  # other guards say so
            return
        try:
            found = self._problems_of(survey, new, host, facts)
        except Unreachable:
            return
        except Failure as error:
            found = [Problem("DryRun", str(error))]
        self._problems[new.host] = fitness.standing(found, self._ignored)

    def _problems_of(
        self, survey: Survey, new: Arrival, host: Host, facts: HostFacts
    ) -> list[Problem]:
        config, hosts = survey.cluster.config, self._surveyor.seat_hosts(survey)
        assert config is not None
        own = spawn(lambda: settings.read(host, config).node.kubelet)
        shared = spawn(lambda: kubelet_config(self._session.api, list(hosts.values())))
        sockets = (h.cri_socket for h in map(survey.seat_host, survey.cluster.seats) if h)
        socket = kubeadm.shared_socket(host, facts.cri_socket or next(filter(None, sockets), ""))
        node = dry_run.Identity(new.name, new.address, api_port(survey.cluster), socket)
        checks = dry_run.checks(host, config, node)
        cured = checks.own_ports if facts.leftovers else ()
        errors = {
            check: text
            for check, text in checks.errors.items()
            if check not in cured and not check.startswith(_NOT_OF_A_JOIN)
        }
        found = list(fitness.of_kubeadm(errors))
        if (base := shared.result()) == {}:
            found.append(fitness.NO_KUBELET_CONFIG)
        elif base:
            found += fitness.of_kubelet(
                *kubelet_of(new.carried or Carried(), base, own.result()),
                facts.kubeadm_version,
                has_swap=checks.has_swap,
                has_cgroup_v1=checks.has_cgroup_v1,
            )
        return found
