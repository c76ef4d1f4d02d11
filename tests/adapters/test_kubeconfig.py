"""A kubeconfig means to the plugin what it means to kubectl. Nothing connects."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.kube import kubeconfig
from kubectl_etcd.kube.api import Api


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
    api = api_for(write(tmp_path, "a", user={"exec": plugin}))
    assert [api.identity() for _ in range(3)] == [[("Authorization", f"Bearer t{runs}")]] * 3


def test_proxies(tmp_path, monkeypatch):
    monkeypatch.setenv("https_proxy", "proxy.invalid:3128")
    monkeypatch.setenv("no_proxy", "b.invalid")
    assert api_for(write(tmp_path, "a")).kubeconfig.client.proxy == "http://proxy.invalid:3128"
    api = api_for(write(tmp_path, "b", **{"proxy-url": "socks5://proxy.invalid:1080"}))
    api.identity()
    client = api.kubeconfig.client
    assert (client.proxy, client.no_proxy) == ("socks5h://proxy.invalid:1080", None)
