# Takes a snapshot, and keeps it on this host.
# Variables: name, data_dir, programs_dir, url, ca, cert, key, limit
. lib/snapshot-folder.sh
. lib/take-snapshot.sh
keep <incoming
