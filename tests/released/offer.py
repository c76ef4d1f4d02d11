"""Reads off the code what it offers to scripts, and what it stores.

The tests call this on today's code. Run as a script, it freezes a release. In its checkout:

    PYTHONPATH=. .venv/bin/python PATH/TO/offer.py PATH/TO/tests/released/VERSION
"""

import contextlib
import io
import json
import re
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import yaml
from typer.main import get_command

import kubectl_etcd
from kubectl_etcd.cli import alarm_view, check_view, status_view
from kubectl_etcd.cli.commands import app
from kubectl_etcd.cli.progress import OUTCOMES, Progress
from kubectl_etcd.commands.check.findings import audit_findings
from kubectl_etcd.commands.guard_ids import GUARD_IDS
from kubectl_etcd.core.errors import BadInput, Failure, Unconfirmed
from kubectl_etcd.core.model import record, restore_marker
from kubectl_etcd.core.model.plan import Action
from kubectl_etcd.core.safety.judge import judge
from kubectl_etcd.core.safety.verdicts import Refused, refusals
from kubectl_etcd.engine.reporter import Proposal
from kubectl_etcd.observe import store
from tests import world
from tests.cli.plugin import run_plugin
from tests.commands import test_scenarios
from tests.etcd.loopback import loopback_cluster

PROJECT = Path(kubectl_etcd.__file__).parents[1]
THREE = "nodes: {cp1: {zone: a}, cp2: {zone: b}, cp3: {zone: c}}"
DEAD = "nodes: {cp1: , cp2: , cp3: {health: unreachable, node: false}}"
EXTERNAL = """
config: {external: [10.0.0.5, 10.0.0.6, 10.0.0.7]}
nodes: {cp1: {member: false}, e5: {node: false}, e6: {node: false}, e7: {node: false}}
events: {e5: , e6: , e7: }
"""
# Between them, these fill every list and every field that may be null.
DESCRIBED = {
    "status-healthy": (THREE, "status"),
    "status-dead": (DEAD, "status"),
    "status-unfinished": (f"{THREE}\nunfinished: replace cp1 --with cp9", "status"),
    "status-rival": (f"{THREE}\nrivals: [cp3]", "status"),
    "status-external": (EXTERNAL, "status"),
    "check-healthy": (THREE, "check"),
    "check-dead": (DEAD, "check"),
    "alarms": (f"{THREE}\nalarms: {{cp2: NOSPACE, cp7: CORRUPT}}", "alarm list"),
    "replace-planned": (DEAD, "replace cp3 --with cp9 --dry-run"),
    "replace-done": (DEAD, "replace cp3 --with cp9"),
    "remove-refused": (THREE, "remove cp3"),
}


def commands(group=None, path=()):
    """Each command by its words, with its arguments and its flags."""
    group = group or get_command(app)
    arguments = [own for own in group.params if own.param_type_name == "argument"]
    found = {
        " ".join(path): {
            "arguments": [{"required": own.required, "many": own.nargs < 0} for own in arguments],
            "flags": {
                name: {
                    "value": None if own.is_flag else own.type.name,
                    "choices": [str(choice) for choice in getattr(own.type, "choices", ())],
                    "repeatable": own.multiple,
                    "required": own.required,
                    "default": own.default,
                    "names": sorted(own.opts),
                }
                for own in group.get_params(group.context_class(group, help_option_names=_help()))
                if own not in arguments
                for name in [max(own.opts, key=len)]
            },
        }
    }
    for name, command in getattr(group, "commands", {}).items():
        found |= commands(command, (*path, name))
    return found


def _help():
    return app.info.context_settings["help_option_names"]


def names():
    source = "".join(path.read_text() for path in (PROJECT / "kubectl_etcd").rglob("*.py"))
    findings = re.findall(r'\b(?:error|warning|info)\)?\(\s*"([a-z-]+)"', source)
    return {
        "guards": sorted(GUARD_IDS),
        "findings": sorted(set(findings)),
        "actions": sorted(Action),
    }


def exit_codes():
    endings = (Failure, BadInput, Refused, Unconfirmed)
    return {OUTCOMES[ending.exit_code]: ending.exit_code for ending in endings}


def document_for(cluster, line):
    """From the views, on a cluster that is described as in the scenarios."""
    description = yaml.safe_load(cluster)
    observation = world.observation(description)
    if line == "status":
        ways = {member.id: "gRPC" for member in observation.cluster.etcd.members if member.answers}
        return status_view.as_document(observation.cluster, ways)
    if line == "check":
        return check_view.as_document(
            observation.cluster, (), audit_findings(world.audit(observation, {}))
        )
    if line == "alarm list":
        return alarm_view.as_document(observation.cluster)
    guards, case, plan, warnings = test_scenarios.weighed(description, line)
    verdicts, is_dry = judge(guards, case, ()), "--dry-run" in line
    progress = Progress(dry_run=is_dry, yes=True, form="json")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        progress.propose(Proposal(plan, verdicts, tuple(warnings)))
        if refusals(verdicts):
            progress.fail(Refused(verdicts))
        else:
            for number, step in enumerate(() if is_dry else plan.steps, 1):
                progress.begin(step, number, len(plan.steps))
                progress.end(step)
            progress.conclude("Done.")
    return json.loads(printed.getvalue())


def _ending(*words):
    done = run_plugin(*words, "-o", "json")
    return {"exit": done.returncode, "document": json.loads(done.stdout)}


def printed_offline(folder):
    """By the program itself, with no cluster."""
    hosts = {f"e{n}": {"ansible_host": f"192.0.2.{n}", "zone": "a"} for n in (1, 2, 3)}
    listing = {"_meta": {"hostvars": hosts}, "etcd": {"hosts": [*hosts]}}
    (folder / "hosts.json").write_text(json.dumps(listing))
    return {
        "check-offline": _ending("check", "--offline", "-i", folder / "hosts.json"),
        "bad-input": _ending("remove", "cp1"),
        "bad-input-dry": _ending("remove", "cp1", "--dry-run"),
    }


def printed_on(etcd):
    """By the program itself, on a real etcd."""
    file = etcd.folder / "backup.db"
    found = {
        "status": _ending("status", *etcd.flags),
        "check": _ending("check", *etcd.flags),
        "planned": _ending("move-leader", "--dry-run", *etcd.flags),
        "done": _ending("move-leader", "--yes", *etcd.flags),
        "refused": _ending("remove", "m1", "--yes", *etcd.flags),
        "saved": _ending("snapshot", "save", file, *etcd.flags),
    }
    etcd.raise_alarm("NOSPACE", etcd.client("grpc", 1).status().member_id)
    run_plugin("snapshot", "save", file, "--yes", *etcd.flags)
    found |= {
        "alarms": _ending("alarm", "list", *etcd.flags),
        "check-error": _ending("check", *etcd.flags),
        "snapshot": _ending("snapshot", "status", file),
    }
    for number in range(3):
        etcd.kill(number)
    return found | {"failed": _ending("defrag", "--yes", *etcd.flags)}


def stored():
    def finished(cluster, line):
        intent = world.intent_for(world.observation(yaml.safe_load(cluster)), line)
        return record.encode(replace(intent, finished_at=world.NOW))

    claim = store.claim("ops@desk", "kubectl etcd defrag")
    absentee = restore_marker.Absentee("cp2", "10.0.0.2", True)
    marker = restore_marker.RestoreMarker(
        "5a" * 32, world.NOW, 1100005000, ("10.0.0.1", "10.0.0.3"), (absentee,)
    )
    return {
        "record-stacked": finished(THREE, "replace cp1 --with cp9 --zone a"),
        "record-external": finished(EXTERNAL, "replace e5 --with cp9 --role etcd"),
        "lock": claim,
        "lock-at-a-step": store.with_step(claim, "[2/5] Defragment cp2"),
        "restore-marker": restore_marker.encode(marker),
    }


def freeze(out):
    def write(name, data, folder=""):
        text = json.dumps(data, indent=1)
        (out / name).write_text((text.replace(f"{folder}/", "") if folder else text) + "\n")

    shutil.copytree(PROJECT / "docs/schemas", out / "schemas")
    write("commands.json", commands())
    write("names.json", names())
    write("exit-codes.json", exit_codes())
    write(
        "described.json",
        {
            name: {"cluster": cluster, "command": line, "document": document_for(cluster, line)}
            for name, (cluster, line) in DESCRIBED.items()
        },
    )
    with tempfile.TemporaryDirectory() as folder, loopback_cluster(Path(folder)) as etcd:
        write("printed-offline.json", printed_offline(Path(folder)), folder)
        write("printed-on-etcd.json", printed_on(etcd), folder)
    (out / "stored").mkdir()
    for name, text in stored().items():
        (out / f"stored/{name}.json").write_text(f"{text}\n")


if __name__ == "__main__":
    freeze(Path(sys.argv[1]))
