"""Each command of ours that a scenario prints is followed, on that scenario's cluster."""

import re
import shlex
from dataclasses import dataclass

import pytest
import yaml

from tests.cli.test_habits import parsed
from tests.commands import restore_world
from tests.commands.test_scenarios import SCENARIOS, output_of

# A line of its own, or backticks, which a fold may run through. History is no advice.
PRINTED = re.compile(
    r"^ +kubectl etcd (?P<alone>.*)|running\s+`[^`]*`|`kubectl\s+etcd\s+(?P<inline>[^`]*)`",
    re.MULTILINE,
)
# The guard or finding, and the first words of its message.
TITLE = re.compile(r"^(?:Refused|Error|Warning|Info)(?: \(([a-z-]+)\))?: ((?:\S+ ){,4})", re.M)
# Each of these stands for several conditions, which its first words tell apart.
WITH_SEVERAL_CAUSES = ("alarm", "host-unfit")
PLACEHOLDERS = {
    "HOST:PORT": "api.example.com:6443",
    "FILE": "backup.db",
    "ZONE": "spare",
    "ADDRESS": "10.0.0.1",
}


@dataclass(frozen=True)
class Advice:
    place: str
    description: dict
    # The command that printed it, and the guard or finding that it is to cure.
    source: str
    cause: str
    opening: str
    printed: str

    @property
    def filled(self):
        values = PLACEHOLDERS | {"HOST": next(iter(self.description.get("spares") or ["cp9"]))}
        return " ".join(values.get(word, word) for word in shlex.split(self.printed))

    @property
    def cluster(self):
        """What a restore says about growing back is for the cluster that it leaves."""
        is_restore = self.source.startswith(("recover", "snapshot restore"))
        if self.cause or not is_restore or self.printed.startswith("recover"):
            return self.description
        case = restore_world.case(self.description, self.source)
        nodes = {host.name: {} for host in case.keepers} | {
            gone.name: {"member": False, "host": {} if gone.is_fenced else "silent"}
            for gone in case.marker.absentees
        }
        return {"nodes": nodes}


def advice_in(path):
    text = path.read_text()
    for block in re.finditer(r"(?ms)^\$ ([^\n]*)\n(.*?)(?=^\$ |^====$|\Z)", text):
        section = text[: block.start()].rpartition("====\n")[2]
        description = yaml.safe_load(re.split(r"(?m)^\$ ", section)[0])
        for found in PRINTED.finditer(block[2]):
            if printed := found["alone"] or found["inline"]:
                line = text.count("\n", 0, block.start(2) + found.start()) + 1
                cause = [("", ""), *TITLE.findall(block[2][: found.start()])][-1]
                words = " ".join(printed.split())
                yield Advice(f"{path.name}:{line}", description, block[1], *cause, words)


ADVICE = [advice for path in SCENARIOS for advice in advice_in(path)]
each_advice = pytest.mark.parametrize("advice", ADVICE, ids=lambda advice: advice.place)


def test_no_printed_command_is_missed():
    outputs = (
        part
        for path in SCENARIOS
        for section in path.read_text().split("====\n")
        for part in re.split(r"(?m)^\$ ", section)[1:]
    )
    text = " ".join("".join(outputs).split())
    assert len(ADVICE) == text.count("kubectl etcd ") - text.count("running `kubectl etcd ") > 100


@each_advice
def test_it_parses_and_is_not_what_was_just_run(advice):
    # A scenario's `ssh` stands for the flag.
    in_use = ["--host-access ssh"] * advice.description.get("ssh", False)
    ran, printed = (
        parsed(" ".join([verb, *in_use, *rest]))
        for verb, *rest in (advice.source.split(), shlex.split(advice.printed))
    )
    assert printed != ran


@each_advice
def test_it_is_not_refused_for_the_cause_that_it_is_to_cure(advice):
    output = output_of(advice.cluster, advice.filled)
    print(advice.printed, output, sep="\n")
    opening = advice.opening if advice.cause in WITH_SEVERAL_CAUSES else ""
    assert f"Refused ({advice.cause}): {opening}" not in output
    # A stray host is known only once it is reached by SSH, which no scenario has.
    is_stray = advice.cause == "stale-endpoint" and re.fullmatch(r"remove [\d.]+", advice.printed)
    assert is_stray or not output.endswith("exit 2")
