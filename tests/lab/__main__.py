"""A lab to try things on by hand: python -m tests.lab --help"""

import argparse
import os
import sys

from tests.lab import tools
from tests.lab.cluster import Lab
from tests.lab.external import DEDICATED, SHARED, STATIC_PODS
from tests.lab.premises import Site, remove_abandoned
from tests.lab.shell import LabError
from tests.lab.templates import Layout
from tests.lab.tuning import tune

EXTERNAL = {layout.name: layout for layout in (DEDICATED, SHARED, STATIC_PODS)}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.lab")
    parser.add_argument("--name", default="manual", help="labs of other names run side by side")
    actions = parser.add_subparsers(dest="action", required=True)
    up = actions.add_parser("up", help="start a fresh cluster, which stays until `down`")
    up.add_argument("--nodes", type=int, default=3)
    up.add_argument("--spares", type=int, default=1)
    up.add_argument("--custom", action="store_true", help=Layout.__doc__)
    up.add_argument("--external", choices=EXTERNAL, help="a layout with external etcd instead")
    actions.add_parser("down", help="remove it, and any lab that a crash left behind")
    actions.add_parser("check", help="say what this machine lacks for a lab")
    for name in ("power-off", "power-on", "reinstall", "tune"):
        actions.add_parser(name, help=f"{name} a host").add_argument("host")
    on = actions.add_parser("on", help="run a command on a host")
    on.add_argument("host")
    desk = actions.add_parser("desk", help="run a command on the operator's workstation")
    for runner in (on, desk):
        runner.add_argument("command", nargs=argparse.REMAINDER)
    return parser.parse_args()


def main(arguments: argparse.Namespace) -> None:
    tools.check_machine()
    site = Site(arguments.name)
    match arguments.action:
        case "up":
            site.remove()
            site.state.mkdir(parents=True)
            layout = EXTERNAL.get(arguments.external) or Layout(arguments.nodes, arguments.custom)
            Lab(site).start(layout, arguments.spares)
        case "down":
            site.remove()
            remove_abandoned()
        case "power-off":
            site[arguments.host].power_off()
        case "power-on":
            Lab(site).power_on(arguments.host)
        case "reinstall":
            Lab(site).reinstall(arguments.host)
        case "tune":
            tune(Lab(site), arguments.host)
        case "on":
            os.execvp("nsenter", site[arguments.host].command(*arguments.command))
        case "desk":
            command = arguments.command or ["bash"]
            os.execvp("nsenter", Lab(site).desk_command(*command, plugin=tools.plugin()))


if __name__ == "__main__":
    try:
        main(parse())
    except LabError as error:
        sys.exit(f"lab: {error}")
