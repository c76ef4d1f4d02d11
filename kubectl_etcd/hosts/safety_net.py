"""A script that a host runs by itself after a while, unless it is called off.

It takes back a change that may cut the very way by which the plugin would take it back.
"""

from kubectl_etcd.hosts.host import Host, with_variables

UNIT = "kubectl-etcd-safety-net"
_FILE = f"/run/{UNIT}.sh"
IS_ARMED = f"systemctl is-active --quiet {UNIT}"
DISARM = f"! {IS_ARMED} || systemctl stop {UNIT}; rm -f {_FILE}"
_ARM = f"""{DISARM}
umask 077; cat >{_FILE}
systemctl reset-failed {UNIT} 2>/dev/null || true
systemd-run --quiet --collect --unit={UNIT} /bin/sh -c "sleep $delay; sh {_FILE}; rm {_FILE}"
"""


def arm(host: Host, seconds: int, script: str, **variables: str) -> None:
    host.run(_ARM, stdin=with_variables(script, variables).encode(), delay=str(seconds))


def disarm(host: Host) -> None:
    host.run(DISARM)
