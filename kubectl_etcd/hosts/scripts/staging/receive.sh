# Writes the snapshot on standard input to the working folder.
# Variables: work
. lib/put.sh
put "$work/snapshot.db" 600 snapshot
