"""How a host runs an etcd member, and the settings of another member after its pattern."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from posixpath import basename, dirname, splitext

from kubectl_etcd.core.model.addresses import host_of, is_loopback, split, with_port
from kubectl_etcd.core.model.manifest import with_flag, with_strings
from kubectl_etcd.core.model.nodes import DEFAULT_DATA_DIR, StaticPod

MAIN_UNIT, EVENTS_UNIT = "etcd", "etcd-events"
ADVERTISED = ("initial-advertise-peer-urls", "advertise-client-urls")
_LISTENED = ("listen-peer-urls", "listen-client-urls", "listen-metrics-urls")
# An environment file's ETCDCTL_CERT is the flag ctl-cert here.
_PAIRS = (("cert-file", "key-file"), ("peer-cert-file", "peer-key-file"), ("ctl-cert", "ctl-key"))
_OWN_FILE = re.compile(r"(?<=/)(member|admin)-[^/]+?(-key)?\.pem$")


@dataclass(frozen=True)
class Identity:
    member_name: str
    # The inventory's name for the host, which Kubespray puts in the names of files.
    label: str
    address: str
    listen_address: str


@dataclass(frozen=True)
class Installation:
    """An environment file with its systemd unit, or else a static pod's manifest."""

    file: str
    pod: StaticPod
    text: str = field(default="", repr=False)
    unit: str = ""
    # The unit's executable. Empty if that is a script, as for a member in Docker.
    program: str = ""
    user: str = ""

    @property
    def is_events(self) -> bool:
        return self.unit == EVENTS_UNIT

    @property
    def is_understood(self) -> bool:
        return bool((self.program or not self.unit) and self.ca_file and self.address)

    @property
    def name(self) -> str:
        return self.pod.flag("name") or ""

    @property
    def data_dir(self) -> str:
        return (self.pod.data_dir or DEFAULT_DATA_DIR).rstrip("/")

    @property
    def programs_dir(self) -> str:
        return dirname(self.program)

    @property
    def address(self) -> str:
        return self._address_in(*ADVERTISED)

    @property
    def listen_address(self) -> str:
        return self._address_in(*_LISTENED)

    def _address_in(self, *flags: str) -> str:
        hosts = (host_of(url) for flag in flags for url in self.pod.urls(flag))
        return next(filter(_is_a_hosts_own, hosts), "")

    @property
    def ports(self) -> tuple[int, ...]:
        """The peer port, and the client port."""
        return tuple(split(url)[1] for flag in ADVERTISED for url in self.pod.urls(flag)[:1])

    @property
    def ca_file(self) -> str:
        return self.pod.flag("trusted-ca-file") or ""

    @property
    def ca_key_file(self) -> str:
        stem, ending = splitext(self.ca_file)
        return f"{stem}-key.pem" if ending == ".pem" else f"{stem}.key"

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Each certificate of its own, with the key. The last is a client's."""
        found = [(self.pod.flag(cert) or "", self.pod.flag(key) or "") for cert, key in _PAIRS]
        if not self.unit:
            stem = f"{dirname(self.ca_file)}/healthcheck-client"
            found.append((f"{stem}.crt", f"{stem}.key"))
        return [pair for pair in dict.fromkeys(found) if all(pair)]

    @property
    def client_files(self) -> tuple[str, str, str]:
        return self.ca_file, *(self.pairs[-1] if self.pairs else ("", ""))

    def settings_for(self, who: Identity, peers: Mapping[str, tuple[str, ...]]) -> str:
        """`peers` has the peer URLs of every member, the new one included, by name."""
        values = {
            "name": who.member_name,
            "initial-cluster": ",".join(f"{n}={url}" for n, urls in peers.items() for url in urls),
            "initial-cluster-state": "existing",
        }
        for flags, host in ((ADVERTISED, who.address), (_LISTENED, who.listen_address)):
            for flag in (flag for flag in flags if flag in self.pod.flags):
                values[flag] = ",".join(dict.fromkeys(_moved(u, host) for u in self.pod.urls(flag)))
        for flag in (flag for pair in _PAIRS for flag in pair if flag in self.pod.flags):
            values[flag] = own_path(self.pod.flag(flag) or "", who.label)
        if "force-new-cluster" in self.pod.flags:
            values["force-new-cluster"] = "false"
        # Annotations and probes may have the address too.
        move = partial(_with_address, old=self.address, new=who.address)
        text = move(self.text) if self.unit else with_strings(self.text, move)
        for flag, value in values.items():
            text = _with_variable(text, flag, value) if self.unit else with_flag(text, flag, value)
        return text

    def peer_url_at(self, address: str) -> str:
        return _moved(self.pod.urls(ADVERTISED[0])[0], address, always=True)


def own_path(path: str, label: str) -> str:
    return _OWN_FILE.sub(lambda found: f"{found[1]}-{label}{found[2] or ''}.pem", path)


def label_in(path: str) -> str | None:
    found = re.fullmatch(r"member-(.+)\.pem", basename(path))
    return found[1] if found else None


def from_environment(file: str, text: str, unit: str, program: str, user: str) -> Installation:
    pairs = re.findall(r"(?m)^[ \t]*ETCD_?(\w+)=(.*?)\s*$", text)
    flags = {name.lower().replace("_", "-"): (value.strip("\"'"),) for name, value in pairs}
    data_dir = flags.get("data-dir", ("",))[0]
    pod = StaticPod(unit, flags, mounts={data_dir: data_dir})
    return Installation(file, pod, text, unit, program, user)


def _with_address(text: str, old: str, new: str) -> str:
    text = re.sub(rf"(?<![\w.:]){re.escape(old)}(?![\w.])", new, text)
    return text.replace(f"//{old}:", f"//{new}:")


def _with_variable(text: str, flag: str, value: str) -> str:
    name = ("ETCD" if flag.startswith("ctl-") else "ETCD_") + flag.upper().replace("-", "_")
    changed, count = re.subn(rf"(?m)^[ \t]*{name}=.*$", lambda _: f"{name}={value}", text)
    return changed if count else f"{text.rstrip()}\n{name}={value}\n"


def _is_a_hosts_own(host: str) -> bool:
    return not is_loopback(host) and host not in ("", "0.0.0.0", "::")


def _moved(url: str, host: str, *, always: bool = False) -> str:
    own, port = split(url)
    is_kept = not always and not _is_a_hosts_own(own)
    return url if is_kept else f"{url.partition('://')[0]}://{with_port(host, port)}"
