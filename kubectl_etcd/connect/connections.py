"""One run's connections to a cluster, which end with it."""

from typing import Self

from kubectl_etcd.connect.access import Access
from kubectl_etcd.connect.etcd import EtcdConnection
from kubectl_etcd.connect.etcd_routes import EtcdRoutes
from kubectl_etcd.core.errors import BadInput, Failure
from kubectl_etcd.core.model.inventory import Inventory
from kubectl_etcd.hosts.connector import Connector
from kubectl_etcd.inventory.inventory import load
from kubectl_etcd.kube import kubeconfig
from kubectl_etcd.kube.api import Api
from kubectl_etcd.kube.host_pods import HostPods

API_SECONDS = 10
# A report does not wait as long for the API when etcd can be reached without it.
OPTIONAL_API_SECONDS = 3


class Connections:
    def __init__(self, access: Access, *, for_change: bool) -> None:
        self.access = access
        self.no_api: Failure | None = None
        self.maybe_api: Api | None = None
        try:
            loaded = kubeconfig.load(
                access.kubeconfig, access.context, access.as_user, access.as_groups
            )
            self.maybe_api = Api(loaded, access.request_timeout or API_SECONDS)
        except kubeconfig.NoKubeconfig as error:
            self.no_api = error
        self.inventory = inventory_of(access)
        self.ssh = (
            Connector(access.ssh_config, access.ssh_user, self.inventory)
            if access.allows_ssh
            else None
        )
        self.host_pods = HostPods(self.maybe_api) if self.maybe_api else None
        self.etcd_routes = EtcdRoutes(access, self.maybe_api, self.ssh)
        if self.no_api and not self.etcd_routes.needs_no_api:
            raise self.no_api
        if self.maybe_api and self.etcd_routes.needs_no_api and not for_change:
            self.maybe_api.seconds = access.request_timeout or OPTIONAL_API_SECONDS
        self.etcd = EtcdConnection(access.request_timeout)
        self.events = EtcdConnection(access.request_timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.host_pods:
            self.host_pods.close()
        if self.ssh:
            self.ssh.close()

    @property
    def api(self) -> Api:
        if not self.maybe_api:
            raise self.no_api or Failure("There is no kubeconfig.")
        return self.maybe_api

    def sweep_pods(self) -> None:
        """Under the lock, any other run's pods are a dead run's."""
        if self.host_pods:
            self.host_pods.sweep()


def inventory_of(access: Access) -> Inventory:
    inventory = load(access.inventory) if access.inventory else Inventory()
    if inventory.undefined_groups and not inventory.machines:
        parent, child = inventory.undefined_groups[0]
        raise BadInput(
            f"In {access.inventory}, the group {parent} has the undefined child {child}."
        )
    return inventory
