"""The client protocol over gRPC. Protobuf stops here."""

import os
from collections.abc import Callable, Collection, Iterator
from typing import Any

from kubectl_etcd.core.model.members import Alarm, Member
from kubectl_etcd.core.safety.health import Digest, Listing, Status
from kubectl_etcd.etcd import protobuf
from kubectl_etcd.etcd.address import Address
from kubectl_etcd.etcd.client import (
    COMPACTED,
    Entry,
    EtcdError,
    NoAnswer,
    Rejected,
    TlsFailure,
    from_server,
)
from kubectl_etcd.etcd.tls import Credentials, handshake_failure
from kubectl_etcd.support.threads import spawn

# gRPC reads these as it loads. Its fork handlers can abort a child such as ssh.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
os.environ.setdefault("GRPC_DNS_RESOLVER", "native")

import grpc
from aetcd import rpc

__all__ = ["GrpcClient", "rpc"]
# Without this, a member that has no leader lets the call wait out its deadline.
NEEDS_LEADER = (("hasleader", "true"),)
# dbSizeQuota, which is newer than the stubs.
QUOTA_FIELD = 12


class GrpcClient:
    def __init__(self, address: Address, credentials: Credentials, seconds: float) -> None:
        self._address = address
        self._credentials = credentials
        self._seconds = seconds
        options = [
            ("grpc.ssl_target_name_override", address.host),
            ("grpc.enable_http_proxy", 0),
            ("grpc.enable_retries", 0),
            # A snapshot comes in 32 KiB messages, each of which would pass between two threads.
            ("SingleThreadedUnaryStream", 1),
            # A shared connection would bring along the back-off of an earlier failure.
            ("grpc.use_local_subchannel_pool", 1),
        ]
        secrets = grpc.ssl_channel_credentials(credentials.ca, credentials.key, credentials.cert)
        self._channel = grpc.secure_channel(address.grpc_target, secrets, options)
        self._cluster = rpc.ClusterStub(self._channel)
        self._maintenance = rpc.MaintenanceStub(self._channel)
        self._keys = rpc.KVStub(self._channel)
        self._leases = rpc.LeaseStub(self._channel)

    def status(self) -> Status:
        reply = self._call(self._maintenance.Status, rpc.StatusRequest(), local=True)
        return Status(
            cluster_id=reply.header.cluster_id,
            member_id=reply.header.member_id,
            version=reply.version,
            leader=reply.leader,
            db_size=reply.dbSize,
            committed=reply.raftIndex,
            applied=reply.raftAppliedIndex,
            is_learner=reply.isLearner,
            errors=tuple(reply.errors),
            db_in_use=reply.dbSizeInUse,
            revision=reply.header.revision,
            quota=protobuf.numbers(reply.SerializeToString()).get(QUOTA_FIELD, 0),
        )

    def members(self, *, linearizable: bool = True) -> Listing:
        request = rpc.MemberListRequest(linearizable=linearizable)
        reply = self._call(self._cluster.MemberList, request, local=not linearizable)
        members = tuple(
            Member(m.ID, m.name, tuple(m.peerURLs), tuple(m.clientURLs), m.isLearner)
            for m in reply.members
        )
        return Listing(reply.header.cluster_id, members, linearizable)

    def add_learner(self, peer_url: str) -> int:
        request = rpc.MemberAddRequest(peerURLs=[peer_url], isLearner=True)
        return int(self._call(self._cluster.MemberAdd, request).member.ID)

    def promote(self, member_id: int) -> None:
        self._call(self._cluster.MemberPromote, rpc.MemberPromoteRequest(ID=member_id))

    def digest(self, revision: int) -> Digest:
        request = rpc.HashKVRequest(revision=revision)
        reply = self._call(self._maintenance.HashKV, request, local=True)
        return Digest(reply.hash, reply.compact_revision)

    def remove_member(self, member_id: int) -> None:
        self._call(self._cluster.MemberRemove, rpc.MemberRemoveRequest(ID=member_id))

    def move_leader(self, member_id: int) -> None:
        self._call(self._maintenance.MoveLeader, rpc.MoveLeaderRequest(targetID=member_id))

    def compact(self, revision: int) -> None:
        try:
            self._call(self._keys.Compact, rpc.CompactionRequest(revision=revision, physical=True))
        except Rejected as error:
            if str(error) != COMPACTED:
                raise

    def defragment(self) -> None:
        self._call(self._maintenance.Defragment, rpc.DefragmentRequest(), local=True)

    def disarm(self, alarms: Collection[Alarm]) -> None:
        for alarm in alarms:
            which = {"memberID": alarm.member_id, "alarm": alarm.kind}
            self._call(self._maintenance.Alarm, rpc.AlarmRequest(action="DEACTIVATE", **which))

    def get(self, key: str, *, prefix: bool = False) -> list[Entry]:
        start = key.encode()
        end = start[:-1] + bytes([start[-1] + 1]) if prefix else b""
        reply = self._call(self._keys.Range, rpc.RangeRequest(key=start, range_end=end))
        return [
            Entry(
                e.key.decode(errors="replace"), e.value, e.create_revision, e.mod_revision, e.lease
            )
            for e in reply.kvs
        ]

    def put(self, key: str, value: str, lease: int = 0) -> None:
        request = rpc.PutRequest(key=key.encode(), value=value.encode(), lease=lease)
        self._call(self._keys.Put, request)

    def delete(self, key: str) -> None:
        self._call(self._keys.DeleteRange, rpc.DeleteRangeRequest(key=key.encode()))

    def grant(self, seconds: int) -> int:
        return int(self._call(self._leases.LeaseGrant, rpc.LeaseGrantRequest(TTL=seconds)).ID)

    def renew(self, lease: int) -> bool:
        def once(request: Any, **options: Any) -> Any:
            return next(self._leases.LeaseKeepAlive(iter([request]), **options))

        return bool(self._call(once, rpc.LeaseKeepAliveRequest(ID=lease)).TTL > 0)

    def seconds_left(self, lease: int) -> int:
        request = rpc.LeaseTimeToLiveRequest(ID=lease)
        return int(self._call(self._leases.LeaseTimeToLive, request).TTL)

    def revoke(self, lease: int) -> None:
        self._call(self._leases.LeaseRevoke, rpc.LeaseRevokeRequest(ID=lease))

    def snapshot(self) -> Iterator[bytes]:
        """It has no deadline. Closing the client ends it."""
        try:
            for reply in self._maintenance.Snapshot(rpc.SnapshotRequest()):
                yield reply.blob
        except grpc.RpcError as error:
            raise self._explain(error) from None

    def close(self) -> None:
        # It waits for every call's reader, and so for ever for one that a signal has interrupted.
        spawn(self._channel.close)

    def _call(self, method: Callable[..., Any], request: Any, *, local: bool = False) -> Any:
        try:
            return method(request, timeout=self._seconds, metadata=() if local else NEEDS_LEADER)
        except grpc.RpcError as error:
            raise self._explain(error) from None

    def _explain(self, error: grpc.RpcError) -> EtcdError:
        details = error.details() or ""
        if said := from_server(details):
            return said
        if error.code() is grpc.StatusCode.DEADLINE_EXCEEDED:
            return NoAnswer("no answer in time")
        # gRPC reports a rejected certificate as a closed connection, so ask again more closely.
        try:
            with self._address.connect(self._seconds) as connection:
                failure = handshake_failure(connection, self._address.host, self._credentials)
        except OSError as refusal:
            return NoAnswer(refusal.strerror or "no answer in time")
        return TlsFailure(failure) if failure else NoAnswer(details)
