"""Leaving out the settings that --without-setting names."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kubectl_etcd.core.drift import STORAGE_FLAGS
from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.core.model.intent import Intent
from kubectl_etcd.core.settings.model import KUBELET, Carried, Omission
from kubectl_etcd.core.settings.words import describe

REASON = "--without-setting names it"
# Without one of these, the data would be elsewhere, unreadable, or open to anyone.
_NEEDED = re.compile("|".join((*STORAGE_FLAGS, "data-dir", "etcd-data", "--authorization-")))


def declined(intent: Intent, texts: Sequence[str]) -> Intent:
    """To do this twice changes nothing."""
    for index, replacement in enumerate(intent.replacements):
        if texts and replacement.new and replacement.new.carried:
            carried = _without(replacement.new.carried, re.compile("|".join(map(re.escape, texts))))
            intent = intent.with_arrival(index, replace(replacement.new, carried=carried))
    omitted = [o.setting for new in intent.arrivals if new.carried for o in new.carried.omissions]
    for text in texts:
        if not any(text in setting for setting in omitted):
            raise BadInput(f"--without-setting: no setting in the plan has the text {text!r}.")
    return intent


def _without(carried: Carried, named: re.Pattern[str]) -> Carried:
    lines = {path: describe(path, value) for path, value in carried.settings.items()}
    gone = {path: line for path, line in lines.items() if named.search(line)}
    if needed := next(filter(_NEEDED.search, gone.values()), None):
        raise BadInput(f"--without-setting: a new node cannot do without {needed}.")
    # Any other file is of use only to a setting, and does no harm.
    files = [c for c in carried.copies if c.renames is not None and named.search(c.path)]
    for path in (path for path in gone if path[:2] == (KUBELET, "flags")):
        if path[2] not in carried.kubelet_arguments and not files:
            raise BadInput(
                f"--without-setting: {gone[path]} stands in one of the kubelet's files. Leave that "
                "file out too, or if the new host has it already, edit it there."
            )
    kept = replace(carried, settings={p: v for p, v in carried.settings.items() if p not in gone})
    for part, _, folder, *_ in (path for path in gone if path[1] == "mounts"):
        if user := next(_flags_that_need(kept, part, folder), None):
            raise BadInput(f"--without-setting: {user} may need the mount {folder}.")
    flags = {flag: tuple(values) for (flag,), values in kept.of(KUBELET, "flags").items()}
    arguments = {flag: each for flag, each in carried.kubelet_arguments.items() if flag in flags}
    omitted = (*gone.values(), *(copy.path for copy in files))
    return replace(
        kept,
        # No record says which flags a file gave, so kubeadm gives them all.
        kubelet_arguments=flags if files else arguments,
        copies=tuple(copy for copy in carried.copies if copy not in files),
        omissions=(*carried.omissions, *(Omission(line, REASON) for line in omitted)),
    )


def _flags_that_need(carried: Carried, part: str, folder: str) -> Iterator[str]:
    """The file for encryption may name a socket in any mount."""
    for (flag,), values in carried.of(part, "flags").items():
        if flag.startswith("encryption") or any(folder in value for value in values or ()):
            yield f"--{flag}"
