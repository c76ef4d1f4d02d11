"""Kubeconfigs as people have them. They share one cluster."""

import json
import subprocess

import pytest
import yaml

from tests.cluster.desk import fresh_desk
from tests.lab.shell import run, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("kubeconfigs")]
HIDDEN = "https://api.invalid:6443"
# Just enough of an HTTP proxy, for one name that nothing else could look up.
PROXY = """
read -r request
while read -r header && [ ${#header} -gt 1 ]; do :; done
case $request in "CONNECT api.invalid:6443 "*) ;; *) exit ;; esac
printf 'HTTP/1.1 200 OK\\r\\n\\r\\n'; exec socat - TCP:10.77.0.1:6443
"""


@pytest.fixture(scope="module")
def desk():
    with fresh_desk(spares=0) as desk:
        desk.lab.kubectl("create", "serviceaccount", "robot")
        role = ("--clusterrole=cluster-admin", "--serviceaccount=default:robot", "--group=night")
        desk.lab.kubectl("create", "clusterrolebinding", "robot", *role)
        yield desk


def split_config(desk, user=None, **cluster):
    """KUBECONFIG for two files, whose current context leads nowhere."""
    admin = yaml.safe_load(desk.lab.kubeconfig.read_text())
    contexts = [{"name": n, "context": {"cluster": n, "user": "u"}} for n in ("decoy", "lab")]
    clusters = [
        {"name": "lab", "cluster": admin["clusters"][0]["cluster"] | cluster},
        {"name": "decoy", "cluster": {"server": "https://127.0.0.1:1"}},
    ]
    parts = (
        {"current-context": "decoy", "contexts": contexts},
        {"clusters": clusters, "users": [{"name": "u", "user": user or admin["users"][0]["user"]}]},
    )
    paths = [desk.lab.site.state / f"part{number}.conf" for number in range(2)]
    for path, part in zip(paths, parts, strict=True):
        path.write_text(yaml.safe_dump({"apiVersion": "v1", "kind": "Config"} | part))
    return "KUBECONFIG=" + ":".join(map(str, paths))


def through(desk, variable, *words):
    argv = ("env", variable, "kubectl", "etcd", *words, "--context", "lab")
    done = run(*desk.lab.desk_command(*argv, plugin=desk.plugin), check=False)
    print(done.stdout[:500], done.stderr)
    return done


def assert_all_ways_work(desk, variable, *flags):
    """Reads, exec into etcd's pods, and a kubectl of the plugin's own, which execs into a host."""
    status = json.loads(through(desk, variable, "status", "-o", "json", *flags).stdout)
    assert [member["via"].split()[0] for member in status["members"]] == ["pod"] * 3
    save = ("snapshot", "save", desk.lab.site.state / "a.db", "--host-access", "pod")
    assert through(desk, variable, *save, *flags).returncode == 0


def assert_proxy_works(desk, proxy, url, user=None):
    cluster = {"server": HIDDEN, "proxy-url": url, "tls-server-name": "kubernetes"}
    listeners = desk.lab.desk_command("ss", "-Hltn", f"sport = :{url.rpartition(':')[2]}")
    with subprocess.Popen(desk.lab.desk_command(*proxy)) as process:
        try:
            wait_for("the proxy", lambda: run(*listeners).stdout)
            assert_all_ways_work(desk, split_config(desk, user, **cluster))
        finally:
            process.kill()


def test_a_credential_plugin_behind_an_http_proxy_with_another_server_name(desk):
    state, token = desk.lab.site.state, desk.lab.kubectl("create", "token", "robot").stdout.strip()
    version = {"apiVersion": "client.authentication.k8s.io/v1"}
    credential = json.dumps(version | {"kind": "ExecCredential", "status": {"token": token}})
    user = {"exec": version | {"command": "echo", "args": [credential], "interactiveMode": "Never"}}
    (state / "proxy.sh").write_text(PROXY)
    listen = ("socat", "TCP-LISTEN:3128,bind=127.0.0.1,fork", f"EXEC:sh {state / 'proxy.sh'}")
    assert_proxy_works(desk, listen, "http://127.0.0.1:3128", user)


def test_a_socks_proxy_through_ssh(desk):
    desk.lab["cp1"].sh("echo 10.77.0.1 api.invalid >>/etc/hosts")
    tunnel = ("ssh", "-F", desk.lab.ssh_config, "-N", "-D", "127.0.0.1:1080", "cp1")
    assert_proxy_works(desk, tunnel, "socks5://127.0.0.1:1080")


def test_impersonation_reaches_every_request(desk):
    lab, config = desk.lab, split_config(desk)
    assert 'User "guest" cannot' in through(desk, config, "status", "--as", "guest").stderr
    assert_all_ways_work(desk, config, "--as", "guest", "--as-group", "day", "--as-group", "night")
    # The guest may read now, and still not exec, whatever the admin behind it may.
    lab.kubectl("create", "clusterrole", "guest", "--verb=get,list", "--resource=nodes,pods,cm")
    lab.kubectl("create", "clusterrolebinding", "guest", "--clusterrole=guest", "--user=guest")
    refused = through(desk, config, "status", "--as", "guest", "--host-access", "none")
    assert "RBAC forbids pods/exec" in refused.stderr


def test_kubectl_completes_nodes(desk):
    argv = desk.lab.desk_command(
        "kubectl", "__complete", "etcd", "remove", "cp", plugin=desk.plugin
    )
    assert run(*argv).stdout.split() == ["cp1", "cp2", "cp3", ":4"]
