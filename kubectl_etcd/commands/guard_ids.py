"""Every guard's ID, for `--accept`."""

from kubectl_etcd.commands.alarm.guards import DISARM_GUARDS
from kubectl_etcd.commands.defrag.guards import DEFRAG_GUARDS
from kubectl_etcd.commands.membership.guards import EXTERNAL_GUARDS
from kubectl_etcd.commands.restore.guards import RESTORE_GUARDS

GUARD_IDS = tuple(
    {
        "split-brain": (),
        "quorum": (),
        **EXTERNAL_GUARDS,
        **DEFRAG_GUARDS,
        **DISARM_GUARDS,
        **RESTORE_GUARDS,
    }
)
