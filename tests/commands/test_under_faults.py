"""The planner and the guards, driven through the soak's faults on a model cluster."""

from dataclasses import replace

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from kubectl_etcd.core.model import record
from kubectl_etcd.core.model.intent import Stage
from kubectl_etcd.core.model.plan import Action
from tests import world
from tests.commands.model import Model

COMMANDS = [
    "replace cp1=cp6 cp2=cp7 cp3=cp8",
    "replace cp1 --with cp6",
    "replace cp2 --with cp6",
    "replace cp1 --in-place",
    "remove cp1",
    "remove cp3",
    "add cp6 cp7",
]
SPARES = ("cp6", "cp7", "cp8")
HOSTS = st.sampled_from(["cp1", "cp2", "cp3", "cp4", *SPARES])


class Faults(Model, RuleBasedStateMachine):
    """A host is down when off or cut off."""

    @initialize(size=st.sampled_from([3, 3, 4, 5]), line=st.sampled_from(COMMANDS))
    def begin(self, size, line):
        self.hosts = {f"cp{number}": {} for number in range(1, size + 1)}
        self.hosts |= {name: {"member": False, "node": False, "blank": True} for name in SPARES}
        self.leader, self.down, self.no_ssh, self.rival = "cp1", set(), set(), None
        self.done, self.last_id, self.handovers, self.elections = set(), 0x100, 0, 0
        self.intent = world.intent_for(self.observation(), line)

    def members(self):
        return {name: spec for name, spec in self.hosts.items() if spec.get("member", True)}

    def voters(self):
        return {name for name, spec in self.members().items() if not spec.get("learner")}

    def has_quorum(self):
        return 2 * len(self.voters() - self.down) > len(self.voters())

    def observation(self):
        def described(name, spec):
            is_up = name not in self.down
            health = ("healthy" if self.has_quorum() else "unhealthy") if is_up else "unreachable"
            is_reached = is_up and name not in self.no_ssh
            host = {"installed": not spec.get("blank")} if is_reached else "silent"
            return {"health": health, "host": host} | spec

        if self.has_quorum() and self.leader not in self.voters() - self.down:
            self.leader, self.elections = min(self.voters() - self.down), self.elections + 1
        hosts = {name: described(name, spec) for name, spec in self.hosts.items()}
        leader = self.leader if self.has_quorum() else None
        return world.observation(
            {"nodes": hosts, "spares": hosts, "leader": leader, "lock": self.rival}
        )

    def true_reasons(self):
        unhealthy = self.down & set(self.members())
        holds = {
            "quorum": unhealthy,
            "unhealthy-member": unhealthy,
            "last-api-server": unhealthy,
            "locked": self.rival,
            "pending-learner": "cp9" in self.hosts,
            "host-access": self.down | self.no_ssh,
            "snapshot": self.no_ssh,
            "last-key": self.down | self.no_ssh,
        }
        return {guard for guard, cause in holds.items() if cause}

    @rule(count=st.integers(1, 6))
    def go_on(self, count):
        for _ in range(count):
            steps, refused = self.verdict(self.done)
            assert refused <= self.true_reasons()
            if refused or not steps:
                return
            assert self.has_quorum()
            assert not self.rival
            serving = self.serving()
            self.perform(steps[0])
            assert self.has_quorum()
            assert self.serving() or not serving

    def serving(self):
        return {name for name in self.voters() - self.down if self.hosts[name].get("api", True)}

    def perform(self, step):
        if step.action is Action.MOVE_LEADER:
            assert step.to.name in self.voters() - self.down
            self.handovers += 1
        if step.action is Action.ERASE:
            assert self.intent.replacements[step.index].old.name not in self.down
        super().perform(step)

    def join(self, index, new):
        """In three parts, so that a fault can fall between them."""
        assert not self.down & self.voters()
        spec, stage = self.hosts[new.name], Stage.STARTED
        if not spec.get("member", True):
            assert not any(other.get("learner") for other in self.members().values())
            self.last_id += 1
            self.hosts[new.name] = {"id": self.last_id, "uid": f"new-{new.name}", "learner": True}
        elif spec.get("learner"):
            assert new.name not in self.down
            spec["learner"] = False
        else:
            stage = Stage.JOINED
        self.intent = self.intent.with_arrival(index, replace(new, stage=stage))

    @rule()
    def kill_the_plugin(self):
        self.intent, self.done = record.decode(record.encode(self.intent)), set()

    @precondition(lambda self: len(self.down) < 2)
    @rule(host=HOSTS)
    def take_down(self, host):
        self.down |= {host} & set(self.hosts)

    @rule()
    def take_the_leader_down(self):
        self.down |= set() if self.down else {self.leader}

    @rule(host=HOSTS)
    def cut_ssh(self, host):
        self.no_ssh = {host}

    @rule()
    def send_a_rival(self):
        self.rival = "someone is running `kubectl etcd remove cp2`"

    @rule()
    def add_a_learner_with_etcdctl(self):
        if not any(spec.get("learner") for spec in self.members().values()):
            self.hosts["cp9"] = {"health": "unstarted", "learner": True, "node": False}
            self.hosts["cp9"]["host"] = "silent"

    @rule(choice=st.integers(0, 2))
    def remove_a_member_with_etcdctl(self, choice):
        """A learner, or a member that is to leave, while that leaves a quorum."""
        learners = set(self.members()) - self.voters() - {"cp9"}
        olds = {old.name for old in self.intent.departures if "id" not in self.hosts[old.name]}
        targets = sorted(learners | (olds & self.voters()))
        if targets and len(self.voters()) > 2 and not self.down:
            self.hosts[targets[choice % len(targets)]]["member"] = False

    @rule()
    def fix(self):
        self.down, self.no_ssh, self.rival = set(), set(), None
        self.hosts.pop("cp9", None)

    def teardown(self):
        """Once all is fixed, the same command finishes."""
        if not hasattr(self, "intent"):
            return
        self.fix()
        self.kill_the_plugin()
        self.go_on(100)
        assert self.verdict(self.done) == ((), set())
        olds, news = ({x.name for x in xs} for xs in (self.intent.departures, self.intent.arrivals))
        assert news <= self.voters() == set(self.members())
        assert not (olds - news) & self.voters()
        assert all(not self.hosts[name].get("node", True) for name in olds - news)
        assert self.handovers <= 1 + self.elections


TestFaults = Faults.TestCase
TestFaults.settings = settings(max_examples=80, stateful_step_count=25)


def test_without_quorum_nobody_is_called_the_last_voter():
    model = Faults()
    model.begin(size=3, line=COMMANDS[0])
    model.take_down(host="cp1")
    model.take_down(host="cp2")
    assert model.verdict(())[1] == {"quorum"}
