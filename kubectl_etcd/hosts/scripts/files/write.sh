# Writes standard input to a file, if it has the length and the hash in $whole.
# Variables: path, mode, whole
. lib/put.sh
put "$path" "$mode" "$whole"
