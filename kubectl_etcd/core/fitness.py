"""Why a join would fail, as found before it begins."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from kubectl_etcd.core.model.nodes import Flags
from kubectl_etcd.core.safety.verdicts import Objection
from kubectl_etcd.core.settings.model import KUBELET_CONFIG, Tree
from kubectl_etcd.core.words import release_of


@dataclass(frozen=True)
class Problem:
    # As --ignore-preflight-errors takes it.
    check: str
    text: str
    # Commands for the new host.
    fix: str = ""
    # The join is sure to fail, so the check cannot be ignored.
    is_certain: bool = False


NO_KUBELET_CONFIG = Problem(
    "KubeletConfig",
    "the ConfigMap kubelet-config is missing. On a control-plane node, as root:\n    kubectl "
    "--kubeconfig /etc/kubernetes/admin.conf -n kube-system create configmap kubelet-config "
    f"--from-file=kubelet={KUBELET_CONFIG}",
    is_certain=True,
)


def of_kubeadm(errors: Mapping[str, str]) -> Iterator[Problem]:
    for check, text in errors.items():
        setting = re.search(r"/proc/sys/(\S+) contents are not set to 1", text)
        fix = f"sysctl -w {setting[1].replace('/', '.')}=1" if setting else ""
        yield Problem(check, text, fix)


def of_kubelet(
    config: Tree, flags: Flags, version: str | None, *, has_swap: bool, has_cgroup_v1: bool
) -> Iterator[Problem]:
    """kubeadm only warns of these, and then the kubelet exits."""

    def fails_on(flag: str, field: str, *, by_default: bool) -> bool:
        if flag in flags:
            return flags[flag][-1].lower() not in ("false", "0", "f")
        return bool(by_default if config.get(field) is None else config[field])

    is_certain = not {"config", "config-dir"} & set(flags)  # other files may say otherwise
    if has_swap and fails_on("fail-swap-on", "failSwapOn", by_default=True):
        text = "swap is on, and the kubelet would not start. Take it out of /etc/fstab too"
        yield Problem("Swap", text, "swapoff -a", is_certain)
    is_recent = (release_of(version) or ()) >= (1, 35)
    if has_cgroup_v1 and fails_on("fail-cgroupv1", "failCgroupV1", by_default=is_recent):
        text = (
            "the host has cgroup v1, and the kubelet would not start. Boot it with cgroup v2, or "
            "set failCgroupV1: false in the ConfigMap kubelet-config"
        )
        yield Problem("CgroupV1", text, is_certain=is_certain)


def standing(problems: Iterable[Problem], ignored: Collection[str]) -> tuple[Problem, ...]:
    def is_ignored(problem: Problem) -> bool:
        return not problem.is_certain and ("all" in ignored or problem.check.lower() in ignored)

    return tuple(problem for problem in problems if not is_ignored(problem))


def objection(name: str, problems: Sequence[Problem]) -> Objection:
    lines = "".join(f"  [{problem.check}] {problem.text}\n" for problem in problems)
    fix = "\n".join(filter(None, (problem.fix for problem in problems)))
    way = "Fix that, and run this again."
    if checks := list(dict.fromkeys(p.check for p in problems if not p.is_certain)):
        way += f" If the join can do without it, add --ignore-preflight-errors={','.join(checks)}."
    lead = f"\nOn {name}, as root:" if fix else ""
    return Objection(f"{name} fails the checks before a join.\n{lines}{way}{lead}", fix)
