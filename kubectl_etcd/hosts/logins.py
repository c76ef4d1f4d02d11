"""An inventory's SSH settings, as ssh's own options."""

import os
import re
import shlex
from collections.abc import Sequence

from kubectl_etcd.core.model.inventory import Inventory, Login
from kubectl_etcd.hosts.ssh import FIXED_OPTIONS

# Inventories often turn the check of host keys off. It stays on, and needs the keys.
_NO_KNOWN_HOSTS = re.compile(r"(-o)?\s*UserKnownHostsFile[= ]+/dev/null", re.IGNORECASE)


def options_for(login: Login, bastion: Login | None, general: Sequence[str]) -> list[str]:
    """`general` are the operator's own, which apply to the bastion too."""
    options = _own_options(login)
    has_proxy = re.search(r"(?i)proxy(command|jump)|(^| )-J", " ".join(login.arguments))
    if bastion and not has_proxy:
        fixed = (word for option in FIXED_OPTIONS for word in ("-o", option))
        words = ["ssh", *fixed, *general, *_own_options(bastion)]
        hop, to = (shlex.join(part).replace("%", "%%") for part in (words, [bastion.destination]))
        options += ["-o", f"ProxyCommand={hop} -W '[%h]:%p' -- {to}"]
    return options


def usual_login(inventory: Inventory, destination: str) -> Login:
    """For a host that is not in the inventory yet: what the etcd hosts have in common."""
    logins = [machine.login for machine in inventory.etcd]
    shared = {(login.user, login.port, login.key_file, login.arguments) for login in logins}
    return Login(destination, *shared.pop()) if len(shared) == 1 else Login(destination)


def _own_options(login: Login) -> list[str]:
    key_file = login.key_file and os.path.expanduser(login.key_file)
    named = {"-l": login.user, "-p": login.port, "-i": key_file}
    options = [word for flag, value in named.items() if value for word in (flag, str(value))]
    for word in login.arguments:
        if not (dropped := _NO_KNOWN_HOSTS.fullmatch(word)):
            options.append(word)
        elif not dropped[1] and options[-1:] == ["-o"]:
            options.pop()
    return options
