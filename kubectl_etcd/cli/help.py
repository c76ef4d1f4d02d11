"""What every command has: its help, laid out as kubectl's is, and its access flags noted."""

from collections import defaultdict
from typing import Any

from typer.core import TyperArgument, TyperCommand

from kubectl_etcd.cli import terminal

VARIABLES = "Each access flag but -v has a variable, such as KUBECTL_ETCD_SSH_CONFIG."
EXAMPLES = {
    "status": ("status", "status --watch", "status -o wide --host-access ssh"),
    "check": ("check", "check -i inventory/prod", "check --offline --kops spec.yaml"),
    "add": ("add cp4 --zone eu-1c", "add cp2 cp3 --dry-run", "add node5 --role etcd"),
    "remove": ("remove cp3", "remove 252902638f78db76 --dry-run"),
    "replace": (
        "replace cp1 --with ops@10.0.0.14",
        "replace cp1 --in-place --accept no-fault-tolerance",
        "replace cp1=cp4 cp2=cp5 cp3=cp6",
    ),
    "set-endpoint": ("set-endpoint api.example.com:6443",),
    "move-leader": ("move-leader", "move-leader cp2"),
    "abort": ("abort --dry-run",),
    "snapshot save": ("snapshot save backup.db", "snapshot save cp1:/root/backup.db"),
    "snapshot status": ("snapshot status backup.db -o json",),
    "snapshot restore": ("snapshot restore backup.db --accept data-loss",),
    "recover": ("recover --from cp1 --accept data-loss --accept unfenced",),
    "defrag": ("defrag", "defrag --compact"),
    "alarm list": ("alarm list",),
    "alarm disarm": ("alarm disarm --dry-run",),
}


class Command(TyperCommand):
    def invoke(self, ctx: Any) -> Any:
        terminal.output.flags = [
            (own.opts[0], str(value))
            for own in self.params
            if own.envvar and ctx.get_parameter_source(own.name).name != "DEFAULT"
            for given in [ctx.params[own.name]]
            for value in (given if own.multiple else [given])
        ]
        return super().invoke(ctx)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        formatter.write_text(self.help or "")
        with formatter.section("Examples"):
            for words in EXAMPLES[ctx.command_path.removeprefix("kubectl etcd ")]:
                formatter.write(f"  kubectl etcd {words}\n")
        sections, usage = defaultdict(list), [ctx.command_path]
        parameters: list[Any] = self.get_params(ctx)
        for own in parameters:
            if isinstance(own, TyperArgument):
                name = own.metavar or str(own.name).upper()
                usage.append(name if own.required or name.startswith("[") else f"[{name}]")
                sections["Arguments"].append((name, own.help or ""))
            else:
                sections[own.rich_help_panel or "Options"].append(_row(own))
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows, col_max=26)
        formatter.write_paragraph()
        formatter.write_text(VARIABLES)
        with formatter.section("Usage"):
            formatter.write_text(" ".join([*usage, "[options]"]))


def _row(option: Any) -> tuple[str, str]:
    value = "" if option.is_flag else option.metavar
    default = f" The default is {option.default}." if option.default else ""
    return f"{', '.join(sorted(option.opts, key=len))} {value}".strip(), f"{option.help}{default}"
