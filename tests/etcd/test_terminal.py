"""What a person sees on a terminal, and a script in a pipe."""

import signal

from tests.cli.plugin import on_a_terminal, run_plugin, start_plugin
from tests.schemas import validated

GREEN = "\x1b[32m"


def shown(*words, **options):
    with on_a_terminal(*words, **options) as read:
        return read()


def test_colour_is_only_for_a_terminal_that_wants_it(etcd):
    assert f"{GREEN}healthy" in shown("status", *etcd.flags)
    for plain in ({"NO_COLOR": "1"}, {"TERM": "dumb"}):
        assert "\x1b" not in shown("status", *etcd.flags, **plain)
    rows = run_plugin("status", "--no-headers", *etcd.flags).stdout.splitlines()
    assert [row.split()[3] for row in rows] == ["healthy"] * 3


def test_a_plan_and_a_status_fit_80_columns(etcd):
    etcd.raise_alarm("NOSPACE", 0xDEAD00000000BEEF)
    etcd.raise_alarm("CORRUPT", 0xDEAD00000000BEEF)
    for words in (("status",), ("alarm", "disarm", "--dry-run")):
        lines = shown(*words, *etcd.flags, NO_COLOR="1").splitlines()
        # A folded command could not be pasted.
        prose = [line for line in lines if not line.lstrip().startswith("kubectl ")]
        assert 60 < max(map(len, prose)) <= 80


def test_watch_redraws_in_place_and_follows_a_running_change(etcd):
    claim = '{"operator": "ops@desk", "command": "kubectl etcd defrag", "step": "[2/5] Wait"}'
    with on_a_terminal("status", "--watch", *etcd.flags, columns=200) as read:
        read("/readyz")
        etcd.etcdctl(0, "put", "/kubectl-etcd/locks/1", claim)
        assert "F\x1b[J" in read("at the step: [2/5] Wait")
        for number in range(3):
            etcd.kill(number)
        assert "No etcd member could be read" in read("--endpoints")
        for number in range(3):
            etcd.start(number, range(3))
        read("3 of 3")


def test_a_piped_watch_prints_plain_documents_and_ends_quietly(etcd):
    with start_plugin("status", "--watch", "-o", "json", *etcd.flags) as process:
        text = "".join(iter(process.stdout.readline, "}\n")) + "}"
        process.send_signal(signal.SIGTERM)
        assert (process.wait(30), process.stderr.read()) == (0, "")
    assert validated(text)["quorum"]["healthy"] == 3


def test_a_snapshot_has_a_progress_bar(etcd, tmp_path):
    assert "\r\x1b[K      [" in shown("snapshot", "save", tmp_path / "a.db", *etcd.flags)
