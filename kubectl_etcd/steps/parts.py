"""Puts together what the steps of an operation on nodes are handed. No step sees all of it."""

from dataclasses import dataclass

from kubectl_etcd.connect.connections import Connections
from kubectl_etcd.engine.control import Control
from kubectl_etcd.engine.options import Options
from kubectl_etcd.engine.records import Record
from kubectl_etcd.observe.observer import Observer
from kubectl_etcd.steps.balancer import Balancer
from kubectl_etcd.steps.erase import Eraser
from kubectl_etcd.steps.join.newcomer import Newcomer
from kubectl_etcd.steps.keeping import Keeper
from kubectl_etcd.steps.members import Members
from kubectl_etcd.steps.stop import Stopper


@dataclass(frozen=True)
class Parts:
    control: Control
    connections: Connections
    observer: Observer
    record: Record
    options: Options

    @property
    def members(self) -> Members:
        return Members.of(self.control, self.observer, self.record.intent, self.connections)

    @property
    def balancer(self) -> Balancer:
        is_waived = "load-balancer" in self.options.accepted
        return Balancer(self.control, self.observer, self.record.intent, is_waived)

    @property
    def keeper(self) -> Keeper:
        return Keeper(self.control, self.observer, self.record.intent, self.options.snapshot)

    @property
    def stopper(self) -> Stopper:
        api = self.connections.api
        return Stopper(self.control, self.observer, self.record.intent, api, self.balancer)

    @property
    def eraser(self) -> Eraser:
        intent, api = self.record.intent, self.connections.api
        return Eraser(
            self.control, self.observer, intent, api, self.members, self.balancer, self.keeper
        )

    def newcomer(self, index: int) -> Newcomer:
        return Newcomer(
            index,
            self.control,
            self.observer,
            self.record,
            self.connections.api,
            self.members,
            self.eraser,
            self.keeper,
            self.options,
        )
