# Prints a file's mode, length and hash.
# Variables: path
. lib/put.sh
echo "$(stat -Lc "%a %s" "$path") $(fingerprint <"$path")"
