"""A kubeconfig means to the plugin what it means to kubectl. Only loopback is reached."""

import base64
import json
import select
import socket
from datetime import UTC, datetime, timedelta

import pytest

from kubectl_etcd.core.errors import BadInput, Failure
from kubectl_etcd.kube import kubeconfig, streams
from kubectl_etcd.kube.api import Api
from tests.etcd.loopback import CLIENT_FILES
from tests.pki import issue, make_pki


def write(folder, name, current=None, user=None, **cluster):
    config = {
        "current-context": name if current is None else current,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": {"server": f"https://{name}.invalid"} | cluster}],
        "users": [{"name": name, "user": user or {"token": "t"}}],
    }
    (path := folder / name).write_text(json.dumps(config))
    return path


def api_for(path):
    return Api(kubeconfig.load(path, None), 1)


def test_the_first_current_context_wins(tmp_path, monkeypatch):
    (empty := tmp_path / "empty").touch()
    files = (write(tmp_path, "a", ""), empty, write(tmp_path, "staging"), write(tmp_path, "prod"))
    monkeypatch.setenv("KUBECONFIG", ":".join(map(str, files)))
    api = api_for(None)
    assert api.server == "https://staging.invalid"
    assert "--context=staging" in api.kubectl()


def test_a_token_file_is_trimmed_and_never_shown(tmp_path):
    path = write(tmp_path, "a", user={"tokenFile": "token"})
    (tmp_path / "token").write_text("secret\n")
    assert api_for(path).identity() == [("Authorization", "Bearer secret")]
    (tmp_path / "token").write_text("secret\nmore\n")
    with pytest.raises(BadInput, match="line break") as raised:
        api_for(path).identity()
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(("seconds_left", "runs"), [(200, 1), (-1, 2)])
def test_a_credential_plugin_runs_again_only_for_an_expired_token(tmp_path, seconds_left, runs):
    version, expiry = "client.authentication.k8s.io/v1", datetime.now(UTC)
    expiry += timedelta(seconds=seconds_left)
    status = {"token": "t%s", "expirationTimestamp": f"{expiry:%Y-%m-%dT%H:%M:%SZ}"}
    answer = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})
    script = f"echo >>{tmp_path}/runs; printf '{answer}' $(wc -l <{tmp_path}/runs)"
    plugin = {"apiVersion": version, "command": "sh", "args": ["-c", script]}
    ca = {"certificate-authority-data": base64.b64encode(issue("ca").cert_pem.encode()).decode()}
    api = api_for(write(tmp_path, "a", user={"exec": plugin}, **ca))
    assert [api.identity() for _ in range(3)] == [[("Authorization", f"Bearer t{runs}")]] * 3


@pytest.mark.parametrize(
    ("server", "exempt", "is_direct"),
    [
        ("api.invalid", "", False),
        ("api.invalid", "other.invalid, API.invalid", True),
        ("api.invalid", "pi.invalid", False),
        ("api.invalid", ".invalid", True),
        ("api.invalid", "*.invalid", True),
        ("api.invalid", ".api.invalid", False),
        ("api.invalid", "*", True),
        ("api.invalid:6443", "invalid:6443", True),
        ("api.invalid:6443", "api.invalid:443", False),
        ("192.0.2.7:6443", "192.0.2.0/24", True),
        ("192.0.2.7:6443", "192.0.2.7:6443", True),
        ("192.0.2.7:6443", "192.0.2.70,198.51.100.0/24", False),
        ("[2001:db8::7]:6443", "2001:db8::/32", True),
        ("127.0.0.1:6443", "", True),
    ],
)
def test_the_environments_proxy(tmp_path, monkeypatch, server, exempt, is_direct):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.invalid:3128")
    monkeypatch.setenv("NO_PROXY", exempt)
    monkeypatch.delenv("no_proxy", raising=False)
    proxy = api_for(write(tmp_path, "a", server=f"https://{server}")).kubeconfig.proxy
    assert (proxy and proxy.geturl()) == (None if is_direct else "http://proxy.invalid:3128")


def test_a_kubeconfigs_own_proxy_has_no_exemptions(tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    api = api_for(write(tmp_path, "b", **{"proxy-url": "socks5://proxy.invalid:1080"}))
    assert api.kubeconfig.proxy.geturl() == "socks5h://proxy.invalid:1080"


def test_the_first_entry_of_a_name_wins_and_its_paths_start_beside_its_file(tmp_path, monkeypatch):
    for place in ("first", "second"):
        (tmp_path / place).mkdir()
        (tmp_path / place / "token").write_text(place)
        write(tmp_path / place, "a", user={"tokenFile": "token"})
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path}/missing::{tmp_path}/first/a:{tmp_path}/second/a")
    assert api_for(None).identity() == [("Authorization", "Bearer first")]


def test_a_credential_plugin_may_give_a_certificate(tmp_path):
    pki, version = make_pki(tmp_path / "pki"), "client.authentication.k8s.io/v1"
    pair = tuple((pki / name).read_bytes() for name in CLIENT_FILES[1:])
    status = {"clientCertificateData": pair[0].decode(), "clientKeyData": pair[1].decode()}
    answer = {"apiVersion": version, "kind": "ExecCredential", "status": status}
    (tmp_path / "answer").write_text(json.dumps(answer))
    user = {"exec": {"apiVersion": version, "command": "cat", "args": [f"{tmp_path}/answer"]}}
    api = api_for(write(tmp_path, "a", user=user))
    assert (api.kubeconfig.login.current().pair, api.identity()) == (pair, [])


def test_a_tilde_in_the_list_is_no_home_folder(tmp_path, monkeypatch):
    write(tmp_path, "prod")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBECONFIG", f"~/prod:{write(tmp_path, 'staging')}")
    assert api_for(None).server == "https://staging.invalid"


def test_one_file_may_not_use_a_name_twice(tmp_path):
    config = json.loads((path := write(tmp_path, "a")).read_text())
    path.write_text(json.dumps(config | {"clusters": config["clusters"] * 2}))
    with pytest.raises(BadInput, match="two clusters named 'a'"):
        api_for(path)


def test_as_replaces_only_the_name_that_is_impersonated(tmp_path):
    user = {"as": "bob", "as-groups": ["admins"], "as-uid": 7, "as-user-extra": {"a/b": ["c"]}}
    assert Api(kubeconfig.load(write(tmp_path, "a", user=user), None, "eve"), 1).identity() == [
        ("Impersonate-User", "eve"),
        ("Impersonate-Uid", "7"),
        ("Impersonate-Group", "admins"),
        ("Impersonate-Extra-a%2Fb", "c"),
    ]


def test_a_credential_plugin_does_not_run_beside_a_certificate(tmp_path):
    pki = make_pki(tmp_path / "pki")
    user = {"client-certificate": str(pki / CLIENT_FILES[1]), "exec": {"command": "false"}}
    user["client-key"] = str(pki / CLIENT_FILES[2])
    assert api_for(write(tmp_path, "a", user=user)).identity() == []


def test_a_token_stands_in_for_a_token_file_that_is_missing(tmp_path):
    path = write(tmp_path, "a", user={"tokenFile": "missing", "token": "t"})
    assert api_for(path).identity() == [("Authorization", "Bearer t")]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"proxy-url": "http://me:secret@127.0.0.1:99999"}, "proxy-url is no valid URL"),
        ({"proxy-url": "http://me:secret/more@127.0.0.1"}, "proxy-url is no valid URL"),
        ({"proxy-url": "http://me:1/secret@127.0.0.1"}, "proxy-url is no valid URL"),
        ({"proxy-url": "http://"}, "proxy-url is no valid URL"),
        ({"tls-server-name": ".bad"}, "tls-server-name is no host name"),
        ({"user": {"as": "a\nb"}}, "line break"),
        ({"user": {"auth-provider": {"name": "azure"}}}, "gave no credentials"),
    ],
)
def test_a_value_that_cannot_be_used_is_named_and_no_password_is(tmp_path, fields, cause):
    with pytest.raises(BadInput, match=cause) as raised:
        api_for(write(tmp_path, "a", **fields))
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("is_own", [True, False])
def test_an_exec_takes_the_way_of_every_other_request(tmp_path, monkeypatch, is_own):
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_server(("127.0.0.1", 0)) as proxy,
    ):
        at_server, at_proxy = (f"127.0.0.1:{end.getsockname()[1]}" for end in (server, proxy))
        monkeypatch.setenv("https_proxy", f"http://{at_proxy}")
        monkeypatch.setenv("no_proxy", "*" if is_own else "")
        own = {"proxy-url": f"http://{at_proxy}"} if is_own else {}
        api = api_for(write(tmp_path, "a", server=f"https://{at_server}", **own))
        with pytest.raises(Failure, match="does not answer"):
            streams.execute(api, "pod", "etcd", ["true"], 0.05)
        assert select.select([server, proxy], [], [], 10)[0] == [proxy if is_own else server]
