# Writes the snapshot on standard input to a file.
# Variables: path
. lib/put.sh
fail_on_signals; put "$path" 600 snapshot
