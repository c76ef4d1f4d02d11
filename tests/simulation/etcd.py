"""One etcd cluster as a single state, and a client of one of its members."""

import zlib
from dataclasses import replace
from itertools import count

from kubectl_etcd.core.model.members import CORRUPT, NOSPACE, Alarm, Member
from kubectl_etcd.core.safety.health import Digest, Listing, Status
from kubectl_etcd.etcd import client as said
from kubectl_etcd.etcd.client import Entry, NoAnswer, Rejected

EMPTY_BYTES = 20_000


class Raft:
    def __init__(self, cluster_id, clock, *, is_strict=True):
        self.id, self.clock = cluster_id, clock
        # etcd's --strict-reconfig-check.
        self.is_strict = is_strict
        self.members, self.running, self.corrupt = {}, set(), set()
        self.keys, self.leases, self.alarms = {}, {}, set()
        self.revision, self.hashes = 1, {1: 0}
        self.in_use, self.sizes, self.quota = EMPTY_BYTES, {}, 2 * 1024**3
        # Of keys that are not simulated.
        self.other_bytes = EMPTY_BYTES
        self._leader, self._ids = 0, count(cluster_id * 0x100 + 1)

    def add(self, peer_url, *, is_learner):
        member = Member(next(self._ids), "", (peer_url,), is_learner=is_learner)
        self.members[member.id] = member
        return member.id

    def publish(self, member_id, name, client_url):
        """As a member starts."""
        member = self.members[member_id]
        self.members[member_id] = replace(member, name=name, client_urls=(client_url,))
        self.sizes.setdefault(member_id, self.in_use)

    @property
    def voters(self):
        return [member.id for member in self.members.values() if not member.is_learner]

    def has_quorum(self, without=None):
        voters = self.voters
        return sum(v in self.running and v != without for v in voters) > len(voters) // 2

    @property
    def leader(self):
        if not self.has_quorum():
            return 0
        if self._leader not in self.running or self._leader not in self.members:
            self._leader = next(voter for voter in self.voters if voter in self.running)
        return self._leader

    def raised(self, kind):
        return any(alarm.kind == kind for alarm in self.alarms)

    def write(self, key, entry, grown=0):
        self.revision += 1
        change = f"{key}{entry and entry.value}".encode()
        self.hashes[self.revision] = zlib.crc32(change, self.hashes.get(self.revision - 1, 0))
        self.keys.pop(key, None)
        self.keys |= {key: entry} if entry else {}
        self.in_use += grown
        self.sizes = {member: max(size, self.in_use) for member, size in self.sizes.items()}

    def end_lease(self, lease):
        self.leases.pop(lease, None)
        for key in [key for key, entry in self.keys.items() if entry.lease == lease]:
            self.write(key, None)

    def expire(self):
        for lease in [lease for lease, (_, end) in self.leases.items() if end <= self.clock.now]:
            self.end_lease(lease)


class Client:
    def __init__(self, raft, member_id):
        self.raft, self.id = raft, member_id

    def _own(self):
        if not self.raft or self.id not in self.raft.running or self.id not in self.raft.members:
            raise NoAnswer("connection refused")
        return self.raft.members[self.id]

    def _agreed(self, *forbidding):
        """For all that goes through the log."""
        raft = self.raft
        if self._own().is_learner:
            raise Rejected("etcdserver: rpc not supported for learner")
        if not raft.has_quorum():
            raise NoAnswer("etcdserver: request timed out")
        for kind in filter(raft.raised, forbidding):
            what = "corrupt cluster" if kind == CORRUPT else "mvcc: database space exceeded"
            raise Rejected(f"etcdserver: {what}")
        raft.expire()
        return raft

    def status(self):
        own, raft = self._own(), self.raft
        errors = [f"memberID:{alarm.member_id} alarm:{alarm.kind} " for alarm in raft.alarms]
        leader = raft.leader
        return Status(
            *(raft.id, own.id, "3.6.8", leader, raft.sizes[own.id], raft.revision, raft.revision),
            is_learner=own.is_learner,
            errors=(*errors, *["etcdserver: no leader"] * (not leader)),
            db_in_use=raft.in_use,
            revision=raft.revision,
            quota=raft.quota,
        )

    def members(self):
        raft = self._agreed()
        return Listing(raft.id, tuple(raft.members.values()), True)

    def add_learner(self, peer_url):
        raft = self._agreed()
        if raft.is_strict and not raft.running.issuperset(raft.voters):
            raise Rejected("etcdserver: unhealthy cluster")
        if any(peer_url in member.peer_urls for member in raft.members.values()):
            raise Rejected("etcdserver: Peer URLs already exists")
        if len(raft.voters) < len(raft.members):
            raise Rejected("etcdserver: too many learner members in cluster")
        return raft.add(peer_url, is_learner=True)

    def _member(self, member_id):
        if member_id not in self._agreed().members:
            raise Rejected("etcdserver: member not found")
        return self.raft.members[member_id]

    def promote(self, member_id):
        member = self._member(member_id)
        if not member.is_learner:
            raise Rejected("etcdserver: can only promote a learner member")
        if member_id not in self.raft.running:
            raise Rejected(
                "etcdserver: can only promote a learner member which is in sync with leader"
            )
        self.raft.members[member_id] = replace(member, is_learner=False)

    def remove_member(self, member_id):
        member, raft = self._member(member_id), self.raft
        others = [voter for voter in raft.voters if voter != member_id]
        is_needed = sum(voter in raft.running for voter in others) <= len(others) // 2
        if raft.is_strict and not member.is_learner and is_needed:
            raise Rejected("etcdserver: unhealthy cluster")
        del raft.members[member_id]

    def move_leader(self, member_id):
        raft = self._agreed()
        if raft.leader != self.id:
            raise Rejected(said.NOT_LEADER)
        if member_id not in raft.voters:
            raise Rejected("etcdserver: bad leader transferee")
        if member_id not in raft.running:
            raise NoAnswer("etcdserver: request timed out")
        raft._leader = member_id

    def digest(self, revision):
        self._own()
        value = self.raft.hashes.get(revision or self.raft.revision, 0)
        return Digest(value + (self.id in self.raft.corrupt), 0)

    def compact(self, revision):
        raft = self._agreed(CORRUPT)
        raft.in_use = raft.other_bytes + sum(len(entry.value) for entry in raft.keys.values())

    def defragment(self):
        self.raft.sizes[self._own().id] = self.raft.in_use

    def disarm(self, alarms):
        self._agreed().alarms -= set(alarms)

    def get(self, key, *, prefix=False):
        keys = self._agreed(CORRUPT).keys
        return [keys[k] for k in sorted(keys) if (k.startswith(key) if prefix else k == key)]

    def put(self, key, value, lease=0):
        raft, data = self._agreed(CORRUPT, NOSPACE), value.encode()
        if lease and lease not in raft.leases:
            raise Rejected(said.LEASE_NOT_FOUND)
        if raft.sizes[self.id] > raft.quota:
            raft.alarms.add(Alarm(self.id, NOSPACE))
            self._agreed(NOSPACE)
        now = raft.revision + 1
        created = raft.keys[key].created if key in raft.keys else now
        raft.write(key, Entry(key, data, created, now, lease), len(data))

    def delete(self, key):
        if key in self._agreed(CORRUPT).keys:
            self.raft.write(key, None)

    def grant(self, seconds):
        raft = self._agreed(CORRUPT, NOSPACE)
        raft.leases[lease := next(raft._ids)] = seconds, raft.clock.now + seconds
        return lease

    def renew(self, lease):
        raft = self._agreed()
        if lease in raft.leases:
            seconds = raft.leases[lease][0]
            raft.leases[lease] = seconds, raft.clock.now + seconds
        return lease in raft.leases

    def seconds_left(self, lease):
        raft = self._agreed()
        return int(raft.leases[lease][1] - raft.clock.now) if lease in raft.leases else -1

    def revoke(self, lease):
        self._agreed(CORRUPT).end_lease(lease)

    def close(self):
        pass
