# Keeps the snapshot on standard input on this host.
# Variables: name
. lib/snapshot-folder.sh
keep
