"""Has each new host's own kubeadm check it while the plan is made, which changes nothing."""

from dataclasses import replace

from kubectl_etcd.commands.membership.plan.common import unchecked
from kubectl_etcd.commands.membership.settings import kubelet_config
from kubectl_etcd.connect.connections import Connections
from kubectl_etcd.core import fitness
from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.fitness import Problem
from kubectl_etcd.core.model.hosts import HostFacts
from kubectl_etcd.core.model.intent import Arrival, Intent, Replacement
from kubectl_etcd.core.model.observation import Observation
from kubectl_etcd.core.settings.applying import kubelet_of
from kubectl_etcd.core.settings.model import Carried
from kubectl_etcd.core.words import release_of
from kubectl_etcd.hosts.host import Host, Unreachable
from kubectl_etcd.node import dry_run, settings
from kubectl_etcd.node import join as kubeadm
from kubectl_etcd.observe.observer import Observer
from kubectl_etcd.support.threads import each, spawn

# The plugin sees to the first itself. The others are for `kubeadm init` alone.
_NOT_OF_A_JOIN = ("DirAvailable", "ExternalEtcd")


class Fitness:
    """Each is checked until it has passed once."""

    def __init__(
        self, connections: Connections, observer: Observer, ignored: tuple[str, ...]
    ) -> None:
        self._connections, self._observer, self._ignored = connections, observer, ignored
        self._problems: dict[str, tuple[Problem, ...]] = {}

    def complete(self, observation: Observation, intent: Intent) -> Observation:
        # While another run has the lock, a check could take a port from under its join.
        if observation.is_wanted and not observation.cluster.lock_holder:
            each(
                lambda replacement: self._check(observation, replacement),
                unchecked(observation, intent),
            )
        return replace(observation, problems=dict(self._problems))

    def _check(self, observation: Observation, replacement: Replacement) -> None:
        new, reached, config = (
            replacement.new,
            self._observer.newcomer(observation, replacement),
            observation.cluster.config,
        )
        if not (new and new.host and reached and config) or self._problems.get(new.host) == ():
            return
        host, facts = reached
        own, wanted = map(release_of, (facts.kubeadm_version, config.kubernetes_version))
        is_ready = new.address in facts.addresses and own and wanted and own[:2] == wanted[:2]
        if not is_ready or facts.runs_job:  # other guards say so
            return
        try:
            found = self._problems_of(observation, new, host, facts)
        except Unreachable:
            return
        except Failure as error:
            found = [Problem("DryRun", str(error))]
        self._problems[new.host] = fitness.standing(found, self._ignored)

    def _problems_of(
        self, observation: Observation, new: Arrival, host: Host, facts: HostFacts
    ) -> list[Problem]:
        config, hosts = observation.cluster.config, self._observer.proved_hosts(observation)
        assert config is not None
        own = spawn(lambda: settings.read(host, config).node.kubelet)
        shared = spawn(lambda: kubelet_config(self._connections.api, list(hosts.values())))
        sockets = (
            h.cri_socket for h in map(observation.proved_host, observation.cluster.cp_nodes) if h
        )
        socket = kubeadm.shared_socket(host, facts.cri_socket or next(filter(None, sockets), ""))
        node = dry_run.Identity(new.name, new.address, observation.cluster.api_port, socket)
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
