"""Chooses what a new node gets, and says what it does not get, and why."""

import hashlib
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from kubectl_etcd.core.inheritance import is_within
from kubectl_etcd.core.model.hosts import UNCOPYABLE
from kubectl_etcd.core.model.nodes import API_SERVER, COMPONENTS, ETCD, KubeadmConfig
from kubectl_etcd.core.settings.kubelet import flags_in, is_blank
from kubectl_etcd.core.settings.limits import omission_of
from kubectl_etcd.core.settings.model import (
    KUBELET,
    KUBELET_DIR,
    Carried,
    Copy,
    Kubelet,
    Omission,
    Path,
    Settings,
    Tree,
)
from kubectl_etcd.core.settings.needs import Need, is_given, needs_of
from kubectl_etcd.core.settings.pods import as_static_pod, host_path, tree_of
from kubectl_etcd.core.settings.sources import Candidate, Source, agreed, is_of_another_release
from kubectl_etcd.core.settings.trees import changed
from kubectl_etcd.core.settings.words import describe
from kubectl_etcd.core.words import listed

# The SHA-256 of each file by its path, as in HostFacts.
Files = Mapping[str, str]
DEFAULT_MAX_PODS, _MAX_PODS = 110, (KUBELET, "flags", "max-pods")
_MODE, _AUTHORIZATION = ((API_SERVER, "flags", f"authorization-{x}") for x in ("mode", "config"))


@dataclass(frozen=True)
class Choice:
    """All that bears on one new node's settings."""

    config: KubeadmConfig
    # That of the ConfigMap kubelet-config.
    kubelet_config: Tree | None
    name: str
    old: Source | None
    peers: Sequence[Source]
    # What the new host has of its own.
    kubelet: Kubelet = field(default_factory=Kubelet)
    # The old host is reset before the join.
    is_old_reset_first: bool = False
    is_new_reset_first: bool = False
    # By node name, once the hosts have been asked about `paths`. The new host's are under "".
    files: Mapping[str, Files] = field(default_factory=dict)

    @cached_property
    def _candidates(self) -> tuple[dict[Path, Candidate], list[Omission]]:
        found: dict[Path, Candidate] = {}
        omissions: list[Omission] = []
        for part in (*(c for c in COMPONENTS if c != ETCD or not self.config.external), KUBELET):
            own = self._settings(self.old, part) if self.old else None
            if self.old and own is not None and is_of_another_release(self.old, self.peers, part):
                omissions += self._outdated(self.old, part, own)
                own = None
            if own is None or not self._was_read(self.old, part):
                common, disputed = self._of_peers(part)
                found |= common
                omissions += (
                    _disputed(path, each) for path, each in disputed.items() if own is None
                )
            if self.old and own:
                found |= {path: Candidate(self.old, value) for path, value in own.items()}
        if self.old:
            found |= self._shown(self.old, found)
        for path, candidate in list(found.items()):
            if omission := omission_of(path, candidate, self.config, self.name):
                if not (omission.cure and self._has_its_own(path)):
                    omissions.append(omission)
                del found[path]
        return found, omissions

    def _outdated(self, old: Source, part: str, own: Settings) -> Iterator[Omission]:
        """Another release's flags may stop this one, and an older etcd cannot join."""
        reason, common = f"{old.name} runs another release than the others", self._of_peers(part)[0]
        cure = f"Bring {old.name} to their release first" * self._was_read(old, part)
        for path, value in own.items():
            if path not in common:
                yield Omission(describe(path, value), reason, cure * (path[-1] != "image"))

    def _shown(self, old: Source, found: Mapping[Path, Candidate]) -> dict[Path, Candidate]:
        """A Node always tells how many pods it takes, which is a setting only if it stands out."""
        own = {path[2:]: c.value for path, c in found.items() if path[:2] == (KUBELET, "config")}
        config, flag = changed(self.kubelet_config or {}, own), found.get(_MAX_PODS)
        usual = flag.value[-1:] if flag else [str(config.get("maxPods") or DEFAULT_MAX_PODS)]
        return {
            path: Candidate(old, value)
            for path, value in old.shown.items()
            if path != _MAX_PODS or not (value == usual or config.get("podsPerCore"))
        }

    def _settings(self, source: Source, part: str) -> Settings | None:
        return source.settings(part, self.config, self.kubelet_config)

    def _was_read(self, source: Source | None, part: str) -> bool:
        return bool(source and (part == KUBELET or part in source.node.manifests))

    def _of_peers(self, part: str) -> tuple[dict[Path, Candidate], dict[Path, list[Candidate]]]:
        """A mirror pod may be stale, so it counts only if no peer's files can be read."""
        peers = [peer for peer in self.peers if self._was_read(peer, part)] or self.peers
        found = ((peer, self._settings(peer, part)) for peer in peers)
        return agreed([(peer, settings) for peer, settings in found if settings is not None])

    def _has_its_own(self, path: Path) -> bool:
        if path[:2] == (KUBELET, "files"):
            return not is_blank(self.kubelet.files.get(path[2], ""))
        return path[:2] == (KUBELET, "flags") and path[2] in flags_in(self.kubelet.files.values())

    @cached_property
    def _wanted(self) -> Settings:
        return {path: candidate.translated for path, candidate in self._candidates[0].items()}

    def _pods(self, settings: Settings) -> dict[str, Tree]:
        sources = (*self.peers, *filter(None, [self.old]))
        built = {name: pod for source in sources for name, pod in source.node.built.items()}
        own = Carried(settings=settings)
        return {name: changed(tree_of(pod, name), own.of(name)) for name, pod in built.items()}

    @cached_property
    def _needs(self) -> dict[Path, list[Need]]:
        pods = self._pods(self._wanted)
        return {p: list(needs_of(p, value, pods, self.config)) for p, value in self._wanted.items()}

    @property
    def paths(self) -> set[str]:
        """The files and folders that `files` has to tell of."""
        return {need.path for needs in self._needs.values() for need in needs if need.is_copied}

    def carried(self) -> Carried:
        settings, omissions = dict(self._wanted), list(self._candidates[1])
        copies: dict[str, Copy] = {}
        for path, needs in self._needs.items():
            try:
                source = self._candidates[0][path].source
                copies |= {c.path: c for need in needs for c in self._copies(need, source)}
            except _Lacking as lack:
                omissions.append(Omission(describe(path, settings.pop(path)), *lack.args))
        for path in self._without_their_volume(settings):
            settings.pop(path)
        if _MODE in settings and not (settings[_MODE] or settings.get(_AUTHORIZATION)):
            reason = "the API server would allow every request"
            omissions.append(Omission(describe(_MODE, settings.pop(_MODE)), reason))
        kept = (need for path in settings for need in self._needs[path])
        pod = self._pods(settings).get(ETCD)
        data_dir = (as_static_pod(pod).data_dir or "").rstrip("/") if pod else ""
        sources = {candidate.source.name for candidate in self._candidates[0].values()}
        sources |= {peer.name for peer in self.peers if sources - {self.old and self.old.name}}
        carried = Carried(
            origin=listed(sorted(sources)),
            settings=settings,
            copies=tuple(copies.values()),
            folders=tuple(dict.fromkeys(need.path for need in kept if need.must_be_made)),
            data_dir=data_dir if data_dir not in ("", self.config.data_dir) else None,
            omissions=tuple(omissions),
        )
        return self._with_kubelet(carried)

    def _is_lost(self, file: str) -> bool:
        """`kubeadm reset` empties these folders."""
        return any(is_within(file, folder) for folder in (self.config.pki_dir, KUBELET_DIR))

    @property
    def _move_out(self) -> str:
        return f"point the setting at a copy outside {self.config.pki_dir} and {KUBELET_DIR}"

    def _copies(self, need: Need, source: Source) -> Iterator[Copy]:
        def lasting(name: str) -> Files:
            is_old = bool(self.old and name == self.old.name)
            is_reset = self.is_old_reset_first and is_old if name else self.is_new_reset_first
            files = self.files.get(name, {}).items()
            return {path: sha for path, sha in files if not (is_reset and self._is_lost(path))}

        def within(files: Files) -> Files:
            return {path: sha for path, sha in files.items() if is_within(path, need.path)}

        if not need.is_copied:
            return
        there, put = within(lasting("")), f"Put it on {self.name}"
        every = (within(self.files.get(s.name, {})) for s in (source, *self.peers))
        wanted = next(filter(None, every), {})
        if not (wanted or there or need.may_be_empty):
            raise _Lacking(f"no host that can be read has {need.path}", put)
        for path, sha256 in wanted.items():
            if is_given(path, self.config) or (need.may_differ and path in there):
                continue
            holders = [name for name in self.files if lasting(name).get(path) == sha256]
            is_alike = there.get(path) == sha256 or path != need.path or need.names_its_host
            if path in there and not is_alike:
                raise _Lacking(f"{self.name} has another {path}", f"Make it like {source.name}'s")
            if path in there:
                continue
            if sha256 == UNCOPYABLE:
                raise _Lacking(f"{path} is a socket or too large to copy", put)
            if not holders:
                is_elsewhere = sum(path in files for name, files in self.files.items() if name) > 1
                cure = "Copy it to the same path on a node that stays"
                if is_elsewhere or need.names_its_host:  # that would overwrite the other's own
                    cure = f"On {source.name}, {self._move_out}"
                raise _Lacking(f"the reset of {source.name} would delete the only {path}", cure)
            if need.names_its_host and len(holders) < 2 and not source.is_same_machine:
                own = f"Put its own {path} on {self.name}"
                if self.is_new_reset_first and self._is_lost(path):
                    own = f"Run `kubeadm reset` on {self.name}, and then put its own {path} there"
                raise _Lacking(f"{path} is {source.name}'s own certificate or key", own)
            yield Copy(path, sha256)

    def _without_their_volume(self, settings: Settings) -> Iterator[Path]:
        """A pod with such a mount or flag would not start."""
        for path, volume in self._wanted.items():
            if path[1] == "volumes" and len(path) == 3 and path not in settings:
                folder = host_path(volume)
                for other, value in list(settings.items()):
                    is_mount = other[1] == "mounts" and isinstance(value, dict)
                    is_its = is_mount and value.get("name") == path[2]
                    is_below = any(is_within(need.path, folder) for need in self._needs[other])
                    if other[0] == path[0] and (is_its or is_below):
                        yield other

    def _with_kubelet(self, carried: Carried) -> Carried:
        """Its files are copied where the new unit reads them. Other flags go through kubeadm."""
        wanted, own = carried.of(KUBELET, "files"), self.kubelet
        texts = {path: text for path, text in own.files.items() if not self._is_lost(path)}
        copies, present, omissions = list(carried.copies), [], list(carried.omissions)
        for (path,), text in wanted.items():
            candidate = self._candidates[0][KUBELET, "files", path]
            theirs = candidate.source.node.kubelet
            is_named = path in own.environment_files or any(path in t for t in wanted.values())
            if texts.get(path) == text:
                present.append(path)
            elif not is_blank(texts.get(path, "")) and texts[path] != theirs.files[path]:
                omissions.append(Omission(path, f"{self.name} has its own"))
            elif path in theirs.environment_files and not is_named:
                omissions.append(Omission(path, f"the kubelet on {self.name} does not read it"))
            elif self._is_lost(path) and self.is_old_reset_first and candidate.source is self.old:
                move = f"Move it out of {KUBELET_DIR}"
                omissions.append(Omission(path, f"the reset of {self.old.name} deletes it", move))
            else:
                texts[path] = text
                before, after = _sha256(theirs.files[path]), _sha256(text)
                copies.append(Copy(path, before, candidate.renames, after))

        settings = {p: v for p, v in carried.settings.items() if p[1] != "files"}
        in_files = flags_in(text for path, text in texts.items() if _is_for_systemd(path))
        arguments = {}
        for (flag,), values in carried.of(KUBELET, "flags").items():
            given = in_files.get(flag, ())
            if given and set(given).isdisjoint(values):
                setting = describe((KUBELET, "flags", flag), settings.pop((KUBELET, "flags", flag)))
                omissions.append(Omission(setting, f"{self.name} has its own, {given[-1]}"))
            elif rest := tuple(value for value in values if value not in given):
                arguments[flag] = rest
        for (name,), value in carried.of(KUBELET, "env").items():
            del settings[KUBELET, "env", name]
            if name not in own.variables and not _sets(texts.values(), name):
                setting = describe((KUBELET, "env", name), value)
                reason = "it is set in a file that belongs to the system or to a package"
                cure = f"Set it in a drop-in on {self.name}"
                if own == Kubelet():
                    reason, cure = f"{reason}, which {self.name} may have too", ""
                omissions.append(Omission(setting, reason, cure))
        return replace(
            carried,
            settings=settings,
            kubelet_arguments=arguments,
            copies=tuple(copies),
            present=tuple(present),
            omissions=tuple(omissions),
        )


class _Lacking(Exception):
    """With a reason and a cure."""


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def _is_for_systemd(path: str) -> bool:
    return not path.endswith((".yaml", ".yml", ".json"))


def _sets(texts: Collection[str], variable: str) -> bool:
    return any(re.search(rf"\b{variable}=", text) for text in texts)


def _disputed(path: Path, each: Sequence[Candidate]) -> Omission:
    names = listed(candidate.source.name for candidate in each)
    first: Any = each[0].value
    return Omission(describe(path, first), f"the nodes do not agree; this is set on {names}")
