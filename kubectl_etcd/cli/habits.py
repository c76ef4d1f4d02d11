"""What people type from etcdctl, kubectl and kubeadm, and the command of ours that they mean.

That command is named, and not run: its output and its exit codes are not the other tool's.
"""

from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

from kubectl_etcd.cli.command_line import CommandLine, options_of, read
from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.core.words import command, listed


@dataclass(frozen=True)
class Meaning:
    lead: str
    words: str = ""
    # The placeholder among `words` that the typed argument fills.
    argument: str = ""


STATUS = Meaning("To see the members, their health and the quorum:", "status")
ALARMS = Meaning("To see the alarms:", "alarm list")
ADD = Meaning("To join a host as a learner, and promote it when in sync:", "add HOST", "HOST")
REMOVE = Meaning("To retire a member and its node, and erase its host:", "remove TARGET", "TARGET")
RESTORE = Meaning("To restore every member from a snapshot:", "snapshot restore FILE", "FILE")
SAVE = Meaning("To save a snapshot:", "snapshot save FILE", "FILE")
VERIFY = Meaning("To verify a snapshot, and see what it holds:", "snapshot status FILE", "FILE")
KEYS = Meaning("Keys, leases and users are for etcdctl. This plugin looks after members and nodes.")

_COMMANDS = {
    "member, members, member list, member ls, member status, list, ls, get, describe, info, "
    "cluster-info, nodes, leader, health, cluster-health, endpoint, endpoints, endpoint status, "
    "endpoint health": STATUS,
    "watch": Meaning("To follow the members and the quorum:", "status --watch"),
    "endpoint hashkv, hashkv": Meaning("To compare the members' data, and more:", "check"),
    "member update": Meaning("For a wrong peer URL, this prints the command:", "status"),
    "alarms, get alarm, get alarms, alarm ls, alarm status, alarm get": ALARMS,
    "disarm, alarm clear, alarm reset, alarm delete, alarm remove": Meaning(
        "To disarm alarms whose cause is gone:", "alarm disarm"
    ),
    "member add, member promote, promote, join": ADD,
    "member remove, member delete, member rm, delete, rm": REMOVE,
    "member replace": Meaning("To replace a node:", "replace NODE --with HOST", "NODE"),
    "restore": RESTORE,
    "backup, save, snapshot create, snapshot take, snapshot backup": SAVE,
    "snapshot verify, snapshot info, snapshot check, snapshot describe": VERIFY,
    "defragment": Meaning("To give unused space back:", "defrag"),
    "compact, compaction": Meaning(
        "To drop all past revisions, and give their space back:", "defrag --compact"
    ),
    "transfer-leader, switchover": Meaning("To move etcd's leadership:", "move-leader"),
    "cancel, undo, rollback": Meaning(
        "To see what dropping an unfinished operation would undo:", "abort --dry-run"
    ),
    "put, del, txn, lease, lock, elect, auth, user, role, make-mirror": KEYS,
    "drain, cordon, uncordon, label, taint, logs": Meaning("That is a command of kubectl itself."),
    "init, reset, upgrade, certs": Meaning("That is a command of kubeadm."),
    "completion": Meaning(
        "kubectl's own completion calls kubectl_complete-etcd, if it is on PATH."
    ),
}
COMMANDS = {tuple(own.split()): to for all_, to in _COMMANDS.items() for own in all_.split(", ")}
KINDS = ("node", "nodes", "no", "member", "members")

_FLAGS = {
    "--force -f": "--yes skips the prompt, and --accept GUARD takes a risk that a refusal names.",
    "--write-out": "Use -o json or -o yaml.",
    "--cluster": "Every member is covered without it. To choose a cluster, use --context.",
    "--all": "Leave it out: reports and defrag cover every member.",
    "-n --namespace -A --all-namespaces": "Leave it out: members and nodes have no namespace.",
    "--command-timeout --dial-timeout": "Use --request-timeout.",
    "-s --server --token --user": "Put it in a kubeconfig, and use --kubeconfig or --context.",
    "--insecure-skip-tls-verify --insecure-transport": "TLS is always verified.",
    "--debug --verbose": "Use -v 1, or -v 6 for each request.",
    "--learner": "Leave it out: every new member is a learner first.",
    "--peer-urls": "Name the host, and if it has several addresses, use --address.",
    "--data-dir --name --initial-cluster --initial-cluster-token --initial-advertise-peer-urls": (
        "Leave it out: that is read from each host."
    ),
    "--skip-hash-check": "A snapshot is always verified.",
    "--ignore-daemonsets": "Leave it out: a drain always leaves DaemonSets alone.",
    "--delete-emptydir-data": "Use --accept drain-data.",
}
FLAGS = {name: advice for names, advice in _FLAGS.items() for name in names.split()}
FLAGS["-w"] = FLAGS["--write-out"]

# A guess at a typo must do no harm when it is wrong.
HARMLESS = ("status", "check", "list", "snapshot", "alarm", "version", "help")


def words_for(root: Any, line: CommandLine) -> list[str]:
    """What the parser is to read. Raises BadInput for what belongs to another tool."""
    first = line.arguments[0] if line.is_group and line.arguments else None
    if first == "version" and not line.path:
        return ["--version"]
    if first == "help":
        return [*read(root, (*line.path, *line.arguments[1:])).path, "--help"]
    if line.has("-h", "--help") and not first:
        return [*line.path, "--help"]
    if line.has("--version") or (line.is_group and not first and not line.flags):
        return list(line.words)
    if line.is_group:
        raise BadInput(_about_command(root, line))
    if problem := _about_flags(line) or _about_arguments(root, line):
        raise BadInput(problem)
    return list(line.words)


def _about_command(root: Any, line: CommandLine) -> str:
    typed, depth = (*line.path, *line.arguments), len(line.path) + 1
    choices = f"The commands are {listed(line.command.commands)}."
    if not line.arguments:
        return f"A command is missing. {choices}"
    known = next((typed[:n] for n in (2, 1) if n >= depth and typed[:n] in COMMANDS), None)
    problem = f"There is no command {' '.join(known or typed[:depth])!r}."
    if not known:
        habits = (own[-1] for own in COMMANDS if own[:-1] == line.path)
        names = (*line.command.commands, *habits, "version", "help")
        guess = next(iter(get_close_matches(line.arguments[0].lower(), names, 1, 0.7)), None)
        return f"{problem} {f'Did you mean {guess!r}?' if guess in HARMLESS else choices}"
    meaning, rest = COMMANDS[known], typed[len(known) :]
    if known in (("get",), ("delete",), ("rm",), ("watch",)):
        if line.has("--prefix", "--from-key") or any(word.startswith("/") for word in rest):
            meaning = KEYS
        elif meaning is REMOVE and rest and rest[0] not in KINDS and _has_a_kind(rest):
            meaning = Meaning("Only members and their nodes are removed here.")
    return f"{problem} {_named(root, line, meaning, _names(rest))}"


def _about_flags(line: CommandLine) -> str | None:
    own = options_of(line.command)
    for flag in line.flags:
        if flag.name in FLAGS and flag.name not in own:
            return f"No such option: {flag.name}. {FLAGS[flag.name]}"
        if flag.name == "--dry-run" and flag.name in own and flag.value is not None:
            return "--dry-run takes no value. It looks at the cluster, and changes nothing."
    return None


def _about_arguments(root: Any, line: CommandLine) -> str | None:
    name, given = " ".join(line.path), line.arguments
    takes = [own.nargs for own in line.command.params if own.param_type_name == "argument"]
    if -1 in takes or len(given) <= len(takes):
        return None
    if name == "status" and line.has("-w") and given[0] in ("table", "json", "simple", "fields"):
        return f"-w is --watch here. {FLAGS['-w']}"
    if name == "recover" and not line.has("--from"):
        meaning = Meaning("The survivor goes after --from:", "recover --from HOST", "HOST")
    elif name == "remove":
        meaning = replace(REMOVE, lead="remove takes one node or member, by its name alone:")
    elif not takes:
        whole = "covers the whole cluster, and " * (name not in ("abort", "recover"))
        meaning = Meaning(f"{name} {whole}takes no argument:", name)
    else:
        return None
    return _named(root, line, meaning, _names(given))


def _has_a_kind(arguments: tuple[str, ...]) -> bool:
    """As in `pod NAME` and `pod/NAME`."""
    return len(arguments) > 1 or "/" in _names(arguments)[0]


def _names(arguments: tuple[str, ...]) -> list[str]:
    """Without kubectl's `node` or `node/`."""
    names = arguments[1:] if arguments and arguments[0] in KINDS else arguments
    return [name.removeprefix("node/").removeprefix("nodes/") for name in names]


def _named(root: Any, line: CommandLine, meaning: Meaning, names: list[str]) -> str:
    """With the typed flags that it takes, except that it will ask: it is not what was typed."""
    if not meaning.words:
        return meaning.lead
    words = meaning.words.split()
    own = options_of(read(root, words).command)
    if len(names) == 1 and not names[0].startswith("-"):
        words = [names[0] if word == meaning.argument else word for word in words]
    kept = (
        word
        for flag in line.flags
        if flag.name in own and flag.name not in (*words, "--yes", "-y", "-w")
        # Many write --dry-run=client, which must not turn into a real run.
        for word in ((flag.name,) if own[flag.name].is_flag else flag.words)
    )
    return f"{meaning.lead}\n  {command(*words, *kept)}"
