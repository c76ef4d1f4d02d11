"""An outside view of how a node runs, for comparing it with the node that replaces it."""

import yaml

from tests.lab.tuning import MANIFESTS

PROGRAMS = ("kubelet", "etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
FILES = (
    "/etc/default/kubelet",
    "/var/lib/kubelet/config.yaml",
    "/etc/kubernetes/patches/*",
    "/etc/kubernetes/audit/*",
    "/etc/systemd/system/kubelet.service.d/*",
)
# Of one start, or of one pod.
PASSING = ("--initial-cluster", "HOSTNAME=", "INVOCATION_ID=", "JOURNAL_STREAM=", "SYSTEMD_EXEC")


def _in_order(word):
    """kubeadm sorts the flags in this variable. Only the order of one flag's values counts."""
    name, equals, flags = word.partition("=")
    if name != "KUBELET_KUBEADM_ARGS":
        return word
    return name + equals + " ".join(sorted(flags.split(), key=lambda f: f.partition("=")[0]))


def portrait(lab, name):
    """Lines that two like nodes share, read from the processes, the files and the Node."""
    host, lines = lab[name], set()
    for program in PROGRAMS:
        pid = host.sh(f"pgrep -nx {program[:15]}").strip()
        words = host.sh(f"cat /proc/{pid}/cmdline /proc/{pid}/environ").split("\0")
        words = list(map(_in_order, words))
        lines |= {f"{program} {w}" for w in words if not w.startswith((*PASSING, "KUBERNETES_"))}
    for program in PROGRAMS[1:]:
        spec = yaml.safe_load(host.sh(f"cat {MANIFESTS}/{program}.yaml"))["spec"]
        own = spec["containers"][0]
        parts = (own["resources"], *own["volumeMounts"], *spec["volumes"])
        lines |= {f"{program} {yaml.safe_dump(part, default_flow_style=True)}" for part in parts}
    lines |= set(host.sh(f"grep -sH . {' '.join(FILES)} || true").splitlines())
    metadata = lab.get("node", name)["metadata"]
    marks = metadata["labels"] | metadata["annotations"]
    lines |= {f"Node {key}={value}" for key, value in marks.items()}
    return {line.replace(host.address, "ADDRESS").replace(name, "NAME") for line in lines}
