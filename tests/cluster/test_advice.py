"""Advice is pasted into a shell that has no kubeconfig and no way to a host but its flags."""

import pty
import re
import subprocess

import pytest

from tests.cluster.desk import Outcome


class Terminal:
    def __init__(self, desk):
        self._desk = desk
        self.flags = f"--kubeconfig {desk.lab.kubeconfig} --ssh-config {desk.lab.ssh_config}"

    def paste(self, line, code=0, **placeholders):
        """On a terminal, where the operator answers yes."""
        line = re.sub(r"\b[A-Z]+\b", lambda word: placeholders.get(word[0], word[0]), line)
        print("\n$", line)
        argv = ("KUBECONFIG=/nonexistent", "sh", "-c", line)
        ours, theirs = pty.openpty()
        with open(ours, "w") as keyboard, open(theirs) as terminal:
            print("y", file=keyboard, flush=True)
            done = subprocess.run(
                self._desk.lab.desk_command(*argv, plugin=self._desk.plugin),
                stdin=terminal,
                capture_output=True,
                text=True,
                timeout=600,
            )
        print(done.stderr + done.stdout, end="")
        assert "Traceback" not in done.stderr
        assert done.returncode == code
        return Outcome(done.returncode, done.stdout, done.stderr)

    def etcd(self, words, code=0):
        return self.paste(f"kubectl etcd {words} {self.flags}", code)

    def fixes(self):
        return {found["id"]: found["fix"] for found in self.etcd("status -o json").json["findings"]}


def commands_in(text):
    return re.findall(r"(?m)^  (kubectl .*)", text)


@pytest.fixture
def terminal(desk):
    return Terminal(desk)


def test_what_is_wrong_with_a_running_cluster_is_cured_as_printed(desk, terminal):
    desk.lab.kubectl("label", "node", "cp2", "node-role.kubernetes.io/control-plane-")
    terminal.paste(terminal.fixes()["missing-label"])
    assert terminal.fixes() == {}

    desk.add_learner("cp4")
    terminal.paste(terminal.fixes()["pending-learner"])
    assert terminal.fixes() == {}

    desk.raise_alarm("NOSPACE", "cp2")
    refused = terminal.etcd("move-leader", code=3)
    assert refused.refusals == {"alarm"}
    (cure,) = commands_in(refused.err)
    assert terminal.etcd("alarm list -o json").json["alarms"][0]["fix"] == cure
    terminal.paste(cure)
    assert terminal.fixes() == {}

    # A hook that fails leaves an operation unfinished. The flags are variables this time.
    lab = desk.lab
    variables = f"KUBECTL_ETCD_KUBECONFIG={lab.kubeconfig} KUBECTL_ETCD_SSH_CONFIG={lab.ssh_config}"
    words = "remove cp3 --accept no-fault-tolerance --hook false"
    stopped = terminal.paste(f"{variables} kubectl etcd {words}", code=1)
    status = terminal.etcd("status -o json").json
    assert [own["command"] for own in status["operations"]] == [f"kubectl etcd {words}"]
    (locked,) = (found for found in status["findings"] if found["id"] == "locked")
    (inline,) = re.findall(r"`(kubectl .*?)`", locked["message"])
    assert commands_in(stopped.err) == [locked["fix"], inline]
    terminal.paste(inline)
    desk.assert_control_plane("cp1", "cp2", "cp3")


@pytest.mark.slow
def test_a_dead_node_is_replaced_by_following_the_advice(desk, terminal):
    desk.make_leader("cp1")
    desk.lab["cp3"].power_off()
    desk.wait_for_balancer()
    refused = terminal.etcd("add cp4 -o json", code=3).json
    (fix,) = (guard["fix"] for guard in refused["guards"] if guard["verdict"] == "refused")
    assert commands_in(refused["message"]) == [fix]
    terminal.paste(fix)
    terminal.paste(terminal.fixes()["no-fault-tolerance"], HOST="cp4")
    desk.assert_control_plane("cp1", "cp2", "cp4")


@pytest.mark.slow
@pytest.mark.lab(spares=0)
def test_without_a_quorum_no_report_advises_itself(desk, terminal):
    for host in ("cp2", "cp3"):
        desk.lab[host].power_off()
    for verb in ("status", "check"):
        words = f"{verb} --host-access ssh"
        said = terminal.etcd(words, code=3 * (verb == "check")).out
        ran = sorted(f"kubectl etcd {words} {terminal.flags}".split())
        assert ran not in [sorted(own.split()) for own in commands_in(said)]
    (last_resort,) = re.findall(r"`(kubectl etcd recover .*?)`", said)
    refused = terminal.paste(last_resort, code=3)
    risks = " ".join(re.findall(r"To take this risk, add (.*)", refused.err))
    done = terminal.paste(f"{last_resort} {risks}")
    in_use = set(terminal.flags.split())
    assert [in_use <= set(own.split()) for own in commands_in(done.out)] == [True, True]
    assert list(desk.members()) == ["cp1"]
