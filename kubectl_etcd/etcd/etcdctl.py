"""The client protocol through `etcdctl -w json`, wherever that runs."""

import base64
import json
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

from kubectl_etcd.core.errors import Failure
from kubectl_etcd.core.model.members import CORRUPT, Alarm, Member
from kubectl_etcd.core.safety.health import Digest, Listing, Status
from kubectl_etcd.etcd.client import (
    ALARM_KINDS,
    COMPACTED,
    LEASE_NOT_FOUND,
    NOT_LEADER,
    Entry,
    EtcdError,
    NoAnswer,
    NoRoute,
    Rejected,
    SlowRoute,
    TlsFailure,
    from_server,
)
from kubectl_etcd.support.process import Finished, TimedOut

Execute = Callable[[Sequence[str], float], Finished]
STARTUP_SECONDS = 3


class EtcdctlClient:
    def __init__(
        self, execute: Execute, url: str, files: tuple[str, str, str], seconds: float
    ) -> None:
        """`files` are the CA, the certificate and the key, as etcdctl sees them."""
        ca, cert, key = files
        self._execute = execute
        self._seconds = seconds
        self._prefix = [
            *("etcdctl", "--write-out=json", f"--endpoints={url}"),
            *(f"--cacert={ca}", f"--cert={cert}", f"--key={key}"),
            *(f"--dial-timeout={seconds:.3f}s", f"--command-timeout={seconds:.3f}s"),
        ]

    def status(self) -> Status:
        return next(iter(self.statuses().values()))

    def statuses(self) -> dict[str, Status]:
        """By URL, for a client that was given several, with commas between them."""
        return {e["Endpoint"]: _status(e["Status"]) for e in self._call("endpoint", "status")}

    def read_through_each(self) -> None:
        """Raises unless each of them passes a linearizable read."""
        if not all(entry["health"] for entry in self._call("endpoint", "health")):
            raise NoAnswer("a member fails a linearizable read")

    def members(self) -> Listing:
        reply = self._call("member", "list")
        members = tuple(member_from_json(member) for member in reply["members"])
        return Listing(reply["header"]["cluster_id"], members, is_linearizable=True)

    def add_learner(self, peer_url: str) -> int:
        # etcdctl insists on a name, and never sends it.
        reply = self._call("member", "add", "learner", "--learner", f"--peer-urls={peer_url}")
        return int(reply["member"]["ID"])

    def promote(self, member_id: int) -> None:
        # Asked for JSON, etcdctl 3.5.11 panics after it has promoted.
        self._run("member", "promote", "--write-out=simple", f"{member_id:x}")

    def digest(self, revision: int) -> Digest:
        reply = self._call("endpoint", "hashkv", f"--rev={revision}")[0]["HashKV"]
        return Digest(reply.get("hash", 0), reply.get("compact_revision", 0))

    def remove_member(self, member_id: int) -> None:
        self._call("member", "remove", f"{member_id:x}")

    def move_leader(self, member_id: int) -> None:
        self._call("move-leader", f"{member_id:x}")

    def compact(self, revision: int) -> None:
        try:
            self._run("compaction", "--physical", str(revision))
        except Rejected as error:
            if str(error) != COMPACTED:
                raise

    def defragment(self) -> None:
        self._run("defrag")

    def disarm(self, alarms: Collection[Alarm]) -> None:
        for found in self._call("alarm", "list").get("alarms", ()):
            alarm = Alarm(found.get("memberID", 0), ALARM_KINDS[found["alarm"]])
            if alarm.kind == CORRUPT and alarm not in alarms:
                raise Rejected("etcdctl would disarm CORRUPT too")
        self._call("alarm", "disarm")

    def get(self, key: str, *, prefix: bool = False) -> list[Entry]:
        reply = self._call("get", f"--prefix={prefix}", "--", key)
        return [
            Entry(
                base64.b64decode(entry["key"]).decode(errors="replace"),
                base64.b64decode(entry.get("value", "")),
                entry["create_revision"],
                entry["mod_revision"],
                entry.get("lease", 0),
            )
            for entry in reply.get("kvs", ())
        ]

    def put(self, key: str, value: str, lease: int = 0) -> None:
        self._call("put", f"--lease={lease:x}", "--", key, value)

    def delete(self, key: str) -> None:
        self._call("del", "--", key)

    def grant(self, seconds: int) -> int:
        return int(self._call("lease", "grant", str(seconds))["ID"])

    def renew(self, lease: int) -> bool:
        try:
            self._call("lease", "keep-alive", "--once", f"{lease:x}")
        except Rejected as error:
            if str(error) != LEASE_NOT_FOUND:
                raise
            return False
        return True

    def seconds_left(self, lease: int) -> int:
        return int(self._call("lease", "timetolive", f"{lease:x}")["ttl"])

    def revoke(self, lease: int) -> None:
        self._call("lease", "revoke", f"{lease:x}")

    def close(self) -> None:
        pass  # each call is a process of its own

    def _run(self, *words: str) -> Finished:
        try:
            done = self._execute([*self._prefix, *words], self._seconds + STARTUP_SECONDS)
        except TimedOut as error:
            raise SlowRoute(str(error)) from error
        except Failure as error:
            raise NoRoute(str(error)) from error
        if done.code:
            raise _error(done)
        return done

    def _call(self, *words: str) -> Any:
        done = self._run(*words)
        try:
            return json.JSONDecoder().raw_decode(done.text)[0]
        except ValueError:
            raise NoRoute(f"etcdctl printed no JSON: {done.complaint}") from None


def _status(status: dict[str, Any]) -> Status:
    return Status(
        cluster_id=status["header"]["cluster_id"],
        member_id=status["header"]["member_id"],
        version=status["version"],
        leader=status.get("leader", 0),
        db_size=status.get("dbSize", 0),
        committed=status.get("raftIndex", 0),
        applied=status.get("raftAppliedIndex", 0),
        is_learner=status.get("isLearner", False),
        errors=tuple(status.get("errors", ())),
        db_in_use=status.get("dbSizeInUse", 0),
        revision=status["header"].get("revision", 0),
        quota=status.get("dbSizeQuota", 0),
    )


def member_from_json(member: dict[str, Any]) -> Member:
    return Member(
        id=member.get("ID") or member["id"],
        name=member.get("name", ""),
        peer_urls=tuple(member.get("peerURLs") or ()),
        client_urls=tuple(member.get("clientURLs") or ()),
        is_learner=member.get("isLearner", False),
    )


def _error(done: Finished) -> EtcdError:
    # The cause is often only in the log lines above a last "context deadline exceeded".
    if "no leader endpoint given" in done.stderr and "deadline" not in done.stderr:
        return Rejected(NOT_LEADER)
    said = re.findall(r"etcdserver: [^\"\\\n]+|raft proposal dropped", done.stderr)
    if said and (error := from_server(said[-1].rstrip(") "))):
        return error
    if tls := re.findall(r"(?:tls|x509): [^\"\\\n]+", done.stderr):
        return TlsFailure(tls[-1].rstrip(") "))
    # TLS 1.3 refuses a client only after the handshake, and the hang-up may overtake the alert.
    if re.search(r"balancer error: (last connection error: )?write tcp \S+ write: ", done.stderr):
        return TlsFailure("the member hung up right after the handshake")
    if re.search(r"deadline exceeded|DeadlineExceeded|code = Unavailable", done.stderr):
        return NoAnswer("no answer in time")
    return NoRoute(f"etcdctl failed: {done.complaint}")
