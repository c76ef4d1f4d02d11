"""Credentials and requests, as an API server on loopback sees them."""

import codecs
import json
import os
import subprocess
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest

from kubectl_etcd.core.errors import BadInput
from kubectl_etcd.kube import kubeconfig, streams, tokens
from kubectl_etcd.kube.api import Api, ApiDown, ApiRefusal
from tests.cli.plugin import PLUGIN, on_a_terminal, run_plugin
from tests.kube.test_kubeconfig import write
from tests.pki import issue
from tests.stand_ins import CA, CA_DATA, proxy, serving

VERSION = "client.authentication.k8s.io/v1"
FINE = (200, {"kind": "Status"})
FORBIDDEN = (403, {"message": "the stand-in was reached"})
# Its nth run prints the nth answer, or fails if there is none.
SCRIPT = """#!/bin/sh
cd "$(dirname "$0")"
printf '%s\\n' "$KUBERNETES_EXEC_INFO" >>runs
echo "Log in at $PLACE" >&2
exec cat "answer$(grep -c . runs)"
"""


def config_for(folder, server, user=None, **cluster):
    cluster |= {"server": server.url, "certificate-authority-data": CA_DATA}
    return write(folder, "a", user=user, **cluster)


def api_for(folder, server, user=None, seconds=20, **cluster):
    return Api(kubeconfig.load(config_for(folder, server, user, **cluster), None), seconds)


def plugin(folder, *statuses, **fields):
    for number, status in enumerate(statuses, 1):
        answer = {"apiVersion": VERSION, "kind": "ExecCredential", "status": status}
        (folder / f"answer{number}").write_text(json.dumps(answer))
    (folder / "login").write_text(SCRIPT)
    (folder / "login").chmod(0o700)
    env = [{"name": "PLACE", "value": "the usual place"}]
    return {"exec": {"apiVersion": VERSION, "command": "./login", "env": env} | fields}


def runs(folder):
    return [json.loads(line) for line in (folder / "runs").read_text().splitlines()]


def certificate(name, seconds_left=None):
    pair = issue(name, CA)
    status = {"clientCertificateData": pair.cert_pem, "clientKeyData": pair.key_pem}
    if seconds_left:
        end = datetime.now(UTC) + timedelta(seconds=seconds_left)
        status["expirationTimestamp"] = f"{end:%Y-%m-%dT%H:%M:%SZ}"
    return status


def test_a_plugins_certificate_is_renewed_and_its_connections_are_left(tmp_path, monkeypatch):
    with serving(tmp_path) as server:
        user = plugin(tmp_path, certificate("first", 600), certificate("second", 3600))
        api = api_for(tmp_path, server, user)
        api.get("/early")
        later = time.time() + 601
        monkeypatch.setattr(time, "time", lambda: later)
        api.get("/late")
    assert {(r.path[:2], r.client) for r in server.requests} == {("/e", "first"), ("/l", "second")}


def test_a_plugin_may_give_both_a_token_and_a_certificate(tmp_path):
    with serving(tmp_path) as server:
        api_for(tmp_path, server, plugin(tmp_path, certificate("me") | {"token": "t"})).get("/api")
    assert (server.requests[0].client, server.requests[0].token) == ("me", "t")


@pytest.mark.parametrize("give", [certificate, lambda name: {"token": name}])
@pytest.mark.parametrize("required", [None, "/required"])
def test_credentials_that_are_refused_are_renewed(tmp_path, give, required):
    with serving(tmp_path, lambda r: FINE if "new" in (r.client, r.token) else (401, {})) as server:
        api = api_for(tmp_path, server, plugin(tmp_path, give("old"), give("new")))
        api.required = required
        assert api.get("/api") == FINE[1]
    assert len(runs(tmp_path)) == 2


def test_a_renewal_that_fails_is_named_with_the_refusal(tmp_path):
    with serving(tmp_path, lambda request: (401, {})) as server:
        api = api_for(tmp_path, server, plugin(tmp_path, {"token": "old"}))
        with pytest.raises(ApiRefusal, match=r"does not accept .* failed with exit status 1"):
            api.get("/api")


def test_a_plugin_is_told_of_the_cluster_only_if_it_asks(tmp_path):
    (tmp_path / "ca.crt").write_text(CA.cert_pem)
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "us"}}
    cluster = {"certificate-authority": "ca.crt", "extensions": [extension]}
    for asks in (False, True):
        user = plugin(tmp_path, {"token": "t"}, {"token": "t"}, provideClusterInfo=asks)
        kubeconfig.load(write(tmp_path, "a", user=user, **cluster), None)
    assert [run["spec"].get("cluster") for run in runs(tmp_path)] == [
        None,
        {
            "server": "https://a.invalid",
            "certificate-authority-data": CA_DATA,
            "config": {"audience": "us"},
        },
    ]


def test_a_plugins_prompt_is_seen_though_the_output_is_piped(tmp_path):
    with serving(tmp_path, lambda request: FORBIDDEN) as server:
        config = config_for(tmp_path, server, plugin(tmp_path, {"token": "t"}))
        done = run_plugin("status", "--kubeconfig", config, "--host-access=none", "-o", "json")
    assert "Log in at the usual place" in done.stderr
    assert runs(tmp_path) == [
        {"apiVersion": VERSION, "kind": "ExecCredential", "spec": {"interactive": False}}
    ]


@pytest.mark.parametrize(("mode", "is_interactive"), [("Never", False), ("Always", True)])
def test_a_plugin_has_the_terminal_as_its_mode_says(tmp_path, mode, is_interactive):
    config = write(tmp_path, "a", user=plugin(tmp_path, interactiveMode=mode))
    with on_a_terminal("status", "--kubeconfig", config) as read:
        read()
    assert runs(tmp_path)[0]["spec"] == {"interactive": is_interactive}


@pytest.mark.parametrize(
    ("status", "fields", "cause"),
    [
        ({}, {}, "gave no credentials"),
        ("SECRET", {}, "gave no credentials"),
        ({"token": ["SECRET"]}, {}, "gave no credentials"),
        ({"token": "SECRET", "expirationTimestamp": "soon"}, {}, "gave no credentials"),
        ({"clientKeyData": "SECRET"}, {}, "do not load"),
        ({}, {"command": "echo", "args": ["SECRET"]}, "gave no credentials"),
        ({}, {"command": "./none", "installHint": "Ask us."}, "No such file or directory. Ask us."),
        ({}, {"interactiveMode": "Always"}, "needs a terminal"),
        ({}, {"env": "SECRET"}, "env is no list"),
    ],
)
def test_a_plugin_that_fails_is_named_and_its_output_is_not(tmp_path, status, fields, cause):
    config = write(tmp_path, "a", user=plugin(tmp_path, status, **fields))
    done = run_plugin("status", "--kubeconfig", config)
    assert (done.returncode, cause in done.stderr, "SECRET" in done.stderr) == (2, True, False)


@pytest.mark.parametrize(
    "line",
    [
        '"$0" status --kubeconfig <(cat "$1")',
        'cat "$1" | "$0" status --kubeconfig /dev/stdin',
        'KUBECONFIG=/nonexistent:<(cat "$1") "$0" status',
    ],
)
def test_a_kubeconfig_may_come_from_a_pipe(tmp_path, line):
    with serving(tmp_path, lambda request: FORBIDDEN) as server:
        argv = ["bash", "-c", f"{line} --host-access=none", PLUGIN, config_for(tmp_path, server)]
        done = subprocess.run(argv, capture_output=True, text=True, timeout=60)
    assert "the stand-in was reached" in done.stderr
    assert {request.token for request in server.requests} == {"t"}


def test_a_hook_can_read_a_piped_kubeconfig_which_is_in_no_folder(tmp_path):
    text = write(tmp_path, "a").read_text()
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Timer(0.2, pipe.write_text, [text]).start()
    first, second = (kubeconfig.load(pipe, None).paths for _ in range(2))
    assert subprocess.check_output(["cat", first, second], text=True) == text * 2
    assert (os.stat(first).st_nlink, os.stat(first).st_mode & 0o077) == (0, 0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_kubeconfig_may_be_saved_on_windows(tmp_path, encoding):
    path = write(tmp_path, "a", user={"token": "é"})
    text = json.dumps(json.loads(path.read_text()), indent=1, ensure_ascii=False)
    mark = codecs.BOM_UTF16_BE if encoding.endswith("be") else b""
    path.write_bytes(mark + text.replace("\n", "\r\n").encode(encoding))
    assert kubeconfig.load(path, None).login.current().header == "Bearer é"


@pytest.mark.parametrize(("data", "cause"), [(b"\x1f\x8b", "not UTF-8"), (b"ab\0c", "is binary")])
def test_a_kubeconfig_that_is_no_text_is_refused(tmp_path, data, cause):
    (path := tmp_path / "a").write_bytes(data)
    with pytest.raises(BadInput, match=cause):
        kubeconfig.load(path, None)


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_server_is_left_alone_for_as_long_as_it_asks(tmp_path, status):
    answers = iter([(status, {}, ("Retry-After", "4"))])
    with serving(tmp_path, lambda request: next(answers, FINE)) as server:
        assert api_for(tmp_path, server).create("/things", {}) == FINE[1]
    assert server.requests[1].time - server.requests[0].time >= 4


@pytest.mark.parametrize("asked", ["3600", "soon", "-1"])
def test_retry_after_neither_outlasts_the_deadline_nor_uses_it_up(tmp_path, asked):
    busy = (429, {"message": "too many"}, ("Retry-After", asked))
    with serving(tmp_path, lambda request: busy) as server:
        began = time.monotonic()
        with pytest.raises(ApiDown, match="answers too many"):
            api_for(tmp_path, server, seconds=2).get("/api")
    assert time.monotonic() - began < 10
    assert len(server.requests) > 1


def test_a_read_that_hangs_is_sent_again_on_a_new_connection(tmp_path):
    over = threading.Event()

    def respond(request):
        if request is server.requests[0]:
            over.wait(30)
        return 200, {"port": request.port}

    with serving(tmp_path, respond) as server:
        assert api_for(tmp_path, server).get("/api")["port"] != server.requests[0].port
        over.set()


def test_a_request_follows_the_required_object_on_its_connection(tmp_path):
    def respond(request):
        return (404, {}) if len(server.requests) < 3 else FINE

    with serving(tmp_path, respond) as server:
        api = api_for(tmp_path, server)
        api.required = "/required"
        api.create("/things", {})
    *wrong, right, request = server.requests
    assert [r.path for r in server.requests] == ["/required"] * 3 + ["/things"]
    assert request.port == right.port not in [r.port for r in wrong]


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_read_and_an_exec_pass_a_proxy_with_a_plugins_certificate(tmp_path, scheme):
    with (
        serving(tmp_path, lambda r: FORBIDDEN if "/exec" in r.path else FINE) as server,
        proxy(server) as between,
    ):
        url = f"{scheme}://127.0.0.1:{between.server_address[1]}"
        api = api_for(tmp_path, server, plugin(tmp_path, certificate("me")), **{"proxy-url": url})
        api.get("/api")
        with pytest.raises(streams.ExecForbidden):
            streams.execute(api, "pod", "etcd", ["true"], 20)
    assert {(r.client, r.port in between.ports) for r in server.requests} == {("me", True)}


def test_each_write_says_what_its_body_is(tmp_path):
    with serving(tmp_path) as server:
        api = api_for(tmp_path, server)
        api.create("/a", {"name": "é"})
        api.patch("/a", {"name": None})
        api.delete("/a", "7")
        api.delete("/a")
    sent = [
        (r.method, r.headers["Content-Type"], json.loads(r.body or "0")) for r in server.requests
    ]
    assert sent == [
        ("POST", "application/json", {"name": "é"}),
        ("PATCH", "application/merge-patch+json", {"name": None}),
        ("DELETE", "application/json", {"preconditions": {"uid": "7"}}),
        ("DELETE", None, 0),
    ]


def test_whether_cluster_info_is_public_is_asked_as_nobody(tmp_path):
    with serving(tmp_path) as server:
        user = plugin(tmp_path, certificate("me") | {"token": "t"}) | {"as": "bob"}
        assert tokens.is_public(api_for(tmp_path, server, user))
    request = server.requests[0]
    assert (request.client, request.token, request.headers["Impersonate-User"]) == (None, "", None)


def test_a_busy_backend_that_is_met_twice_leaves_time_for_a_third_try(tmp_path):
    answers = iter([(429, {}, ("Retry-After", "60"))] * 2)
    with serving(tmp_path, lambda request: next(answers, FINE)) as server:
        assert api_for(tmp_path, server, seconds=6).get("/api") == FINE[1]


def test_a_probe_starts_no_login(tmp_path):
    with serving(tmp_path, lambda request: (401, {})) as server:
        api = api_for(tmp_path, server, plugin(tmp_path, {"token": "old"}, {"token": "new"}))
        assert not api.is_ready(5)
    assert len(runs(tmp_path)) == 1


def test_no_write_is_sent_after_a_login_that_outlasts_its_request(tmp_path):
    with serving(tmp_path, lambda r: FINE if r.token == "new" else (401, {})) as server:
        api = api_for(tmp_path, server, plugin(tmp_path, {"token": "old"}), seconds=1)
        os.mkfifo(answer := tmp_path / "answer2")
        before = set(threading.enumerate())
        with pytest.raises(ApiDown):
            api.patch("/node", {})
        answer.write_text(json.dumps({"status": {"token": "new"}}))
        for thread in set(threading.enumerate()) - before:
            thread.join(10)
    assert api.kubeconfig.login.current().header == "Bearer new"
    assert {request.token for request in server.requests} == {"old"}
