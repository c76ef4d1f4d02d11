"""An inventory's SSH settings, as the real ssh resolves them. Nothing connects."""

import pytest

from kubectl_etcd.hosts.connector import Connector
from kubectl_etcd.hosts.host import Unreachable
from kubectl_etcd.inventory.inventory import parse

LAX = "-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"


def settings(name, hostvars, user=None):
    inventory = parse({"_meta": {"hostvars": hostvars}, "etcd": ["e1"]})
    return Connector(None, user, inventory)._resolve(name)


def test_old_names_count_and_the_known_hosts_stay():
    own = {"ansible_ssh_host": "192.0.2.1", "ansible_ssh_user": "core", "ansible_ssh_port": 2222}
    found = settings("e1", {"e1": own | {"ansible_ssh_common_args": LAX}})
    assert (found["hostname"], found["user"], found["port"]) == ("192.0.2.1", "core", "2222")
    assert "known_hosts" in found["userknownhostsfile"]
    assert settings("e1", {"e1": own}, user="ops")["user"] == "ops"


def test_a_host_that_is_not_listed_yet_goes_through_the_bastion_too():
    hostvars = {"e1": {"ansible_user": "core"}, "bastion": {"ansible_host": "192.0.2.9"}}
    found = settings("192.0.2.2", hostvars)
    assert (found["user"], found["proxycommand"].split()[-1]) == ("core", "192.0.2.9")
    assert "StrictHostKeyChecking=yes" in found["proxycommand"]
    assert "proxycommand" not in settings("bastion", hostvars)


def test_a_proxy_command_of_the_inventorys_own_is_filled_in_and_wins():
    proxy = """-o ProxyCommand="ssh -W %h:%p {{ hostvars['bastion']['ansible_host'] }}" """
    hostvars = {"e1": {"ansible_ssh_common_args": proxy}, "bastion": {"ansible_host": "192.0.2.9"}}
    assert settings("e1", hostvars)["proxycommand"] == "ssh -W %h:%p 192.0.2.9"


@pytest.mark.parametrize("host", ["{{ lookup('env', 'X') }}", "-oProxyCommand=x", "a;b"])
def test_a_host_that_cannot_be_used_is_named(host):
    with pytest.raises(Unreachable, match="settings for e1 cannot be used"):
        settings("e1", {"e1": {"ansible_host": host}})
