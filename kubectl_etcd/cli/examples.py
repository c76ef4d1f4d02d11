"""The examples in each command's help."""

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


def examples(command: str) -> str:
    # Only a paragraph of its own keeps a line apart in an epilog.
    return "\n\n".join(["Examples:", *(f"kubectl etcd {words}" for words in EXAMPLES[command])])
