"""The commands. Each imports its operation late, so that `--help` stays quick."""

from typing import Annotated

from typer import Exit, Option, Typer

from kubectl_etcd import __version__
from kubectl_etcd.cli import terminal
from kubectl_etcd.cli.commands import data, nodes, reports

app = Typer(
    help="Change a kubeadm control plane without losing etcd's quorum.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for group in (reports.app, nodes.app, data.app):
    app.add_typer(group)
app.add_typer(data.snapshot, name="snapshot")
app.add_typer(data.alarm, name="alarm")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        terminal.out(f"kubectl etcd v{__version__}")
        raise Exit


@app.callback()
def root(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass
