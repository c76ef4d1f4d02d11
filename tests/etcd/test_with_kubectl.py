"""What the plugin leaves to the real kubectl, against stand-ins on loopback."""

import base64
import json
import os
import socket
import subprocess
import threading
import time
from urllib.parse import parse_qs

import pytest
import yaml

from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.kube import kubeconfig
from kubectl_etcd.kube.api import Api
from tests.kube.test_credentials import api_for, config_for
from tests.kube.test_kubeconfig import write
from tests.lab import tools
from tests.stand_ins import CA_DATA, serving


@pytest.fixture(autouse=True)
def kubectl(monkeypatch, tmp_path):
    if "KUBECTL_PATH" not in os.environ:
        folder = tools.kubernetes(tools.chosen_release())
        monkeypatch.setenv("KUBECTL_PATH", str(folder / "bin/kubectl"))
    monkeypatch.setenv("HOME", str(tmp_path))


def id_token(seconds_left):
    claims = json.dumps({"exp": int(time.time()) + seconds_left}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.c2ln"


@pytest.fixture
def issuer(tmp_path):
    """Each refresh token is good once. `granted` has the ID tokens that it gave."""

    def respond(request):
        if request.method == "GET":
            return 200, {"token_endpoint": f"{server.url}/token"}
        if parse_qs(request.body.decode())["refresh_token"] != [f"refresh{len(server.granted)}"]:
            return 400, {"error": "invalid_grant"}
        server.granted.append(token := id_token(3600 + len(server.granted)))
        refresh = f"refresh{len(server.granted)}"
        return 200, {"access_token": "a", "id_token": token, "refresh_token": refresh}

    with serving(tmp_path, respond) as server:
        server.granted = []
        yield server


def oidc(issuer, **changes):
    config = {
        "idp-issuer-url": issuer.url,
        "idp-certificate-authority-data": CA_DATA,
        "client-id": "kubernetes",
        "client-secret": "SECRET",
        "id-token": id_token(-60),
        "refresh-token": "refresh0",
    } | {name.replace("_", "-"): value for name, value in changes.items()}
    return {"auth-provider": {"name": "oidc", "config": {k: v for k, v in config.items() if v}}}


def piped(path):
    os.mkfifo(pipe := path.with_name("pipe"))
    threading.Thread(target=pipe.write_text, args=[path.read_text()], daemon=True).start()
    return pipe


@pytest.mark.parametrize("changes", [{}, {"client_secret": None}, {"id_token": None}])
def test_a_rotated_refresh_token_is_saved(tmp_path, issuer, changes):
    with serving(tmp_path) as server:
        api_for(tmp_path, server, oidc(issuer, **changes)).get("/api")
        Api(kubeconfig.load(tmp_path / "a", None), 20).get("/api")
    saved = yaml.safe_load((tmp_path / "a").read_text())
    assert saved["users"][0]["user"]["auth-provider"]["config"]["refresh-token"] == "refresh1"
    assert saved["clusters"][0]["cluster"]["server"] == server.url
    assert list({request.token for request in server.requests}) == issuer.granted


def test_a_token_is_refreshed_in_its_own_file_while_the_api_hangs(tmp_path, issuer, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        server = f"https://127.0.0.1:{silent.getsockname()[1]}"
        files = write(tmp_path, "other"), write(tmp_path, "a", user=oidc(issuer), server=server)
        before = files[0].read_text()
        monkeypatch.setenv("KUBECONFIG", ":".join(map(str, files)))
        assert kubeconfig.load(None, "a").login.current().header == f"Bearer {issuer.granted[0]}"
        silent.setblocking(False)
        with pytest.raises(BlockingIOError):
            silent.accept()
    assert (files[0].read_text(), "refresh1" in files[1].read_text()) == (before, True)


def test_a_token_that_expires_during_a_run_is_refreshed(tmp_path, issuer):
    with serving(tmp_path) as server:
        api = api_for(tmp_path, server, oidc(issuer, id_token=id_token(14)))
        time.sleep(4)
        api.get("/api")
    assert list({request.token for request in server.requests}) == issuer.granted


def test_an_issuer_that_is_not_trusted_is_told_nothing(tmp_path, issuer):
    path = write(tmp_path, "a", user=oidc(issuer, idp_certificate_authority_data=None))
    with pytest.raises(BadInput, match=r"cannot refresh it: .*unknown authority"):
        kubeconfig.load(path, None)
    assert issuer.requests == []


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"refresh_token": "SECRET"}, "invalid_grant"),
        ({"refresh_token": None}, "without refresh-token"),
        ({"id_token": "SECRET"}, "not a valid JWT"),
        ({"idp_issuer_url": "https://127.0.0.1:1"}, "its issuer refuses the connection"),
    ],
)
def test_a_refresh_that_fails_is_explained(tmp_path, issuer, changes, cause):
    with pytest.raises(BadInput, match=cause) as raised:
        kubeconfig.load(write(tmp_path, "a", user=oidc(issuer, **changes)), None)
    assert "SECRET" not in str(raised.value)


def test_a_refresh_token_is_not_spent_where_the_next_cannot_be_saved(tmp_path, issuer):
    with pytest.raises(BadInput, match="cannot be saved in a pipe"):
        kubeconfig.load(piped(write(tmp_path, "a", user=oidc(issuer))), None)
    assert issuer.requests == []


def test_kubectl_has_the_same_identity_from_a_piped_kubeconfig(tmp_path):
    with serving(tmp_path) as server:
        own = kubeconfig.load(piped(config_for(tmp_path, server)), None, "eve", ("day", "night"))
        subprocess.run(Api(own, 20).kubectl("get", "--raw=/api"), check=True, timeout=60)
    request = server.requests[-1]
    assert (request.token, request.headers["Impersonate-User"]) == ("t", "eve")
    assert request.headers.get_all("Impersonate-Group") == ["day", "night"]
