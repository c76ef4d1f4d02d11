"""What would stop a kubelet or a join, and what --ignore-preflight-errors can waive."""

import pytest

from kubectl_etcd.core import fitness


@pytest.mark.parametrize(
    ("version", "config", "flags", "checks"),
    [
        ("v1.34.1", {}, {}, ["Swap"]),
        ("v1.34.1", {"failSwapOn": False}, {}, []),
        ("v1.34.1", {"failSwapOn": True}, {"fail-swap-on": ("false",)}, []),
        ("v1.34.1", {"failSwapOn": False, "failCgroupV1": True}, {}, ["CgroupV1"]),
        ("v1.35.0", {}, {}, ["Swap", "CgroupV1"]),
        ("v1.35.0", {"failCgroupV1": False}, {}, ["Swap"]),
    ],
)
def test_a_kubelet_exits_on_swap_and_cgroup_v1_unless_told_not_to(version, config, flags, checks):
    found = fitness.of_kubelet(config, flags, version, has_swap=True, has_cgroup_v1=True)
    assert [problem.check for problem in found] == checks
    assert not list(fitness.of_kubelet(config, flags, version, has_swap=False, has_cgroup_v1=False))


def test_only_a_check_that_a_join_can_survive_is_ignored():
    problems = (*fitness.of_kubeadm({"NumCPU": "1 is less than 2"}), fitness.NO_KUBELET_CONFIG)
    assert fitness.standing(problems, ()) == problems
    assert fitness.standing(problems, ("numcpu", "kubeletconfig")) == problems[1:]
    assert fitness.standing(problems, ("all",)) == problems[1:]
    assert "--ignore-preflight-errors=NumCPU." in fitness.objection("cp4", problems).message


def test_swap_can_be_ignored_where_other_files_configure_the_kubelet():
    found = fitness.of_kubelet({}, {"config-dir": ("/d",)}, "", has_swap=True, has_cgroup_v1=False)
    assert [(problem.check, problem.is_certain) for problem in found] == [("Swap", False)]


def test_a_kernel_setting_comes_with_its_command():
    errors = {"FileContent": "/proc/sys/net/ipv4/ip_forward contents are not set to 1"}
    (problem,) = fitness.of_kubeadm(errors)
    assert problem.fix == "sysctl -w net.ipv4.ip_forward=1"
