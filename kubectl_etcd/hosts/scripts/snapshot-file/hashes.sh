# Prints a snapshot's length, the hash of its data, and the hash that it ends with.
# Variables: path
hashes() {
  echo "$(wc -c <"$1")" "$(head -c -32 "$1" | sha256sum | cut -c1-64)" \
    "$(tail -c 32 "$1" | od -An -v -tx1 | tr -d ' \n')"
}
hashes "$path"
