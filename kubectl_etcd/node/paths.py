"""Where the plugin keeps things on a host."""

from kubectl_etcd.core.model.nodes import STATE_DIR

SNAPSHOT_DIR = f"{STATE_DIR}/snapshots"
SETTINGS_DIR = f"{STATE_DIR}/settings"
