"""What an operation on nodes needs to see."""

from dataclasses import replace

from kubectl_etcd.core.model.cluster import Cluster
from kubectl_etcd.core.model.intent import Arrival, Intent, Role, Stage
from kubectl_etcd.core.model.observation import Observation
from kubectl_etcd.core.model.plan import Done
from kubectl_etcd.core.model.steps import Drain
from kubectl_etcd.observe.observer import Observer


def of_operation(observer: Observer, cluster: Cluster, intent: Intent, done: Done) -> Observation:
    """With the hosts that come and go, and the workloads that a drain will meet."""

    def has_joined(new: Arrival) -> bool:
        is_there = intent.newcomer(new, cluster.etcd) or Role.ETCD not in new.roles
        return new.stage is Stage.JOINED and bool(is_there)

    arrivals = [
        replacement.new
        for replacement in intent.replacements
        if replacement.new and not replacement.in_place
    ]
    drained = [index for index in range(len(intent.replacements)) if Drain.key_for(index) in done]
    to_drain = [
        replacement.old.name
        for index, replacement in enumerate(intent.replacements)
        if replacement.old and cluster.node(replacement.old.node_uid) and index not in drained
    ]
    hosts = [new.host for new in arrivals if new.host and not has_joined(new)]
    for carried in filter(None, (new.carried for new in intent.arrivals)):
        observer.paths |= {copy.path for copy in carried.copies}
        observer.data_dirs |= {carried.data_dir} if carried.data_dir else set()
    observation = observer.observe_hosts(cluster, intent.departures, hosts, to_drain)
    # This run's own drain may have used a budget up. The next one waits for it.
    return replace(observation, budgets=()) if drained else observation
