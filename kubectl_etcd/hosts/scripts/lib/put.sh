# Writes a file whole or not at all. All of these hold up under `set +e`.
# `put PATH MODE FINGERPRINT` takes the file from standard input, whose end looks the same when the
# connection is cut. The draft's name starts with a dot, or a kubelet would run it. A file keeps its
# owner.
# `put PATH MODE snapshot` is for an etcd snapshot, which ends with the hash of the rest and is
# always root's.
# `put_text PATH MODE TEXT` is for what a script has already.
# Variables: none
fingerprint() { sha256sum | cut -c1-64; }
put() (
  trap '' PIPE; trap 'fail "a signal ended the script"' HUP INT TERM
  (umask 022; mkdir -p "$(dirname "$1")") && target=$(readlink -f "$1") || exit 1
  [ ! -e "$target" ] || [ -f "$target" ] || fail "$1 is not a plain file"
  draft=$(mktemp "${target%/*}/.kubectl-etcd.XXXXXX") || exit 1
  trap 'rm -f "$draft"' EXIT
  cat >"$draft" || fail "$1 cannot be written"
  if [ "$3" = snapshot ]; then
    stated=$(tail -c 32 "$draft" | od -An -v -tx1 | tr -d ' \n')
    [ "$(head -c -32 "$draft" | fingerprint)" = "$stated" ] ||
      fail "the copy does not match its own hash"
  else
    [ "$(wc -c <"$draft") $(fingerprint <"$draft")" = "$3" ] || fail "$1 did not arrive whole"
    [ ! -e "$target" ] || chown --reference="$target" "$draft" || exit 1
  fi
  chmod "$2" "$draft" && sync "$draft" && mv -T "$draft" "$target" && sync "${target%/*}/"
)
put_text() {
  printf %s "$3" | put "$1" "$2" "$(printf %s "$3" | wc -c) $(printf %s "$3" | fingerprint)"
}
