"""What a seed stands for: an operation, a fault, and the step at which it strikes."""

import random
from dataclasses import dataclass

# How each step's line begins in the plugin's progress.
SNAPSHOT, JOIN, DRAIN, HANDOVER = "Save", "Join", "Drain", "Move leadership"
STOP, REMOVE, RESET, DELETE = "Stop", "Remove member", "Reset", "Delete Node"
LEAVING = (DRAIN, STOP, REMOVE, RESET, DELETE)
STEPS = {
    "replace-leader": (SNAPSHOT, JOIN, DRAIN, HANDOVER, *LEAVING[1:]),
    "replace-follower": (SNAPSHOT, JOIN, *LEAVING),
    "rebuild": (SNAPSHOT, *LEAVING, JOIN),
    "add": (SNAPSHOT, JOIN),
    "remove": (SNAPSHOT, *LEAVING),
}
FAULTS = (
    "kill",
    "interrupt",
    "ssh-cut",
    "old-off",
    "new-off",
    "leader-off",
    "partition",
    "rival",
    "etcdctl",
)
# A join is most of a change's time, so a fault can strike at several places in it.
IN_A_JOIN = ("", "copied from", "is a learner", "kubeadm: (etcd|kubelet-start)")


@dataclass(frozen=True)
class Trial:
    seed: int
    operation: str
    fault: str
    step: str
    within: str
    delay: float
    # For what the fault itself leaves open, such as which node is cut off.
    choice: int

    def __str__(self):
        place = IN_A_JOIN.index(self.within) or ""
        return f"{self.seed}-{self.operation}-{self.fault}-at-{self.step.split()[0].lower()}{place}"


def trial(seed):
    """The first seeds kill a replace in each of its steps. The rest take the faults in turn."""
    dice, kills = random.Random(seed), STEPS["replace-leader"]
    if seed < len(kills):
        operation, fault, step = "replace-leader", "kill", kills[seed]
    else:
        fault = FAULTS[1:][seed % (len(FAULTS) - 1)]
        unfit = {"old-off": ["add"], "new-off": ["remove", "rebuild"]}.get(fault, [])
        operation = dice.choice([name for name in STEPS if name not in unfit])
        steps = STEPS[operation]
        step = dice.choice([*steps, *[JOIN] * (JOIN in steps)])
    within = dice.choice(IN_A_JOIN) if step == JOIN else ""
    # Some steps are over in a moment, and a kill must fall inside its step.
    is_brief = fault == "kill" and step in (HANDOVER, REMOVE, DELETE)
    delay = dice.uniform(0, 0.01 if is_brief else 0.3)
    return Trial(seed, operation, fault, step, within, delay, dice.randrange(60))


def trials(seeds):
    """A removal is put after an addition, which saves restoring the cluster's size for each."""
    spans = (part.split("-") for part in seeds.split(","))
    chosen = [trial(seed) for ends in spans for seed in range(int(ends[0]), int(ends[-1]) + 1)]
    removals = [each for each in chosen if each.operation == "remove"]
    ordered = []
    for each in (each for each in chosen if each.operation != "remove"):
        ordered += [each, removals.pop(0)] if each.operation == "add" and removals else [each]
    return ordered + removals
