"""A real etcd cluster on loopback, with mutual TLS."""

import contextlib
import http.client
import json
import signal
import socket
import subprocess

from kubectl_etcd.etcd.address import Address
from kubectl_etcd.etcd.client import Rejected
from kubectl_etcd.etcd.etcdctl import EtcdctlClient
from kubectl_etcd.etcd.grpc_client import GrpcClient
from kubectl_etcd.etcd.tls import Credentials
from kubectl_etcd.support import process
from tests.lab import tools
from tests.lab.shell import run, wait_for
from tests.pki import make_pki

CLIENT_FILES = ("etcd/ca.crt", "etcd/healthcheck-client.crt", "etcd/healthcheck-client.key")


class Loopback:
    def __init__(self, folder, stack):
        self.programs = tools.etcd_programs(tools.chosen_release())
        self.folder, self.pki = folder, make_pki(folder / "pki")
        self.processes = {}
        # Bound and never listening, so that no outgoing connection is given one of these ports.
        self._ports = [stack.enter_context(_reserved()).getsockname()[1] for _ in range(8)]
        stack.callback(lambda: [self.kill(number) for number in list(self.processes)])

    def address(self, number, peer=False):
        return Address("127.0.0.1", self._ports[2 * number + peer])

    def url(self, number, peer=False):
        return f"https://127.0.0.1:{self.address(number, peer).port}"

    def start(self, number, members, *flags):
        pki, own, peer = self.pki / "etcd", self.url(number), self.url(number, peer=True)
        tls = [
            f"--{side}{flag}"
            for side in ("", "peer-")
            for flag in (
                f"cert-file={pki}/server.crt",
                f"key-file={pki}/server.key",
                f"trusted-ca-file={pki}/ca.crt",
            )
        ]
        argv = [
            *(self.programs / "etcd", f"--name=m{number}", f"--data-dir={self.folder}/m{number}"),
            *(f"--listen-client-urls={own}", f"--advertise-client-urls={own}"),
            *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
            "--initial-cluster=" + ",".join(f"m{n}={self.url(n, peer=True)}" for n in members),
            *tls,
            *flags,
        ]
        with open(self.folder / f"m{number}.log", "a") as log:
            self.processes[number] = subprocess.Popen(argv, stdout=log, stderr=log)

    def wait_until_healthy(self, *numbers):
        for number in numbers:
            wait_for("etcd", lambda n=number: self.etcdctl(n, "endpoint", "health").returncode == 0)

    def kill(self, number):
        self.processes[number].kill()
        self.processes.pop(number).wait()

    def freeze(self, number):
        """Silent, as after a power cut: connections are neither answered nor refused."""
        self.processes[number].send_signal(signal.SIGSTOP)

    def etcdctl(self, number, *words):
        ca, cert, key = (self.pki / name for name in CLIENT_FILES)
        flags = (
            f"--endpoints={self.url(number)}",
            f"--cacert={ca}",
            f"--cert={cert}",
            f"--key={key}",
        )
        return run(self.programs / "etcdctl", *flags, *words, check=False)

    def raise_alarm(self, kind, member_id):
        """Through the JSON gateway, since etcdctl can only disarm."""
        body = json.dumps({"action": "ACTIVATE", "memberID": str(member_id), "alarm": kind})
        gateway = http.client.HTTPSConnection(
            "127.0.0.1", self.address(0).port, context=self.credentials().context(), timeout=10
        )
        gateway.request("POST", "/v3/maintenance/alarm", body)
        assert gateway.getresponse().status == 200

    def churn(self, megabytes):
        """Past revisions of one key. Returns whether all were taken."""
        client = self.client("grpc", 0, seconds=30)
        with contextlib.suppress(Rejected):
            for _ in range(megabytes):
                client.put("churn", "x" * 10**6)
            return True
        return False

    @property
    def flags(self):
        """For the plugin."""
        return ("--pki-dir", self.pki, "--endpoints", self.url(0), "--host-access", "none")

    def credentials(self, files=None):
        files = files or [self.pki / name for name in CLIENT_FILES]
        return Credentials.checked(list(map(str, files)), [file.read_bytes() for file in files])

    def client(self, kind, number, *others, seconds=5, files=None):
        files = files or [self.pki / name for name in CLIENT_FILES]
        if kind == "grpc":
            return GrpcClient(self.address(number), self.credentials(files), seconds)

        def execute(argv, limit):
            return process.run([str(self.programs / argv[0]), *argv[1:]], limit)

        urls = ",".join(map(self.url, (number, *others)))
        return EtcdctlClient(execute, urls, tuple(map(str, files)), seconds)


def _reserved():
    held = socket.socket()
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    held.bind(("127.0.0.1", 0))
    return held


@contextlib.contextmanager
def loopback_cluster(folder, *flags):
    with contextlib.ExitStack() as stack:
        cluster = Loopback(folder, stack)
        for number in range(3):
            cluster.start(number, range(3), *flags)
        cluster.wait_until_healthy(0, 1, 2)
        yield cluster
