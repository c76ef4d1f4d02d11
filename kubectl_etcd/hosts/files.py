"""Reading parts of a file on a host, and writing one whole or not at all."""

import hashlib

from kubectl_etcd.hosts.host import Host, copy

_READ = """
[ -f "$path" ] || fail "$path is not a plain file"
tail -c "+$start" "$path" 2>/dev/null | head -c "$length"
"""
# `put PATH MODE FINGERPRINT` takes the file from standard input, whose end looks the same when the
# connection is cut. The draft's name starts with a dot, or a kubelet would run it. A file keeps its
# owner. `put PATH MODE snapshot` is for an etcd snapshot, which ends with the hash of the rest and
# is always root's. `put_text PATH MODE TEXT` is for what a script has already. All hold up under
# `set +e`.
PUT = """
fingerprint() { sha256sum | cut -c1-64; }
put() (
  trap '' PIPE; trap 'fail "a signal ended the script"' HUP INT TERM
  (umask 022; mkdir -p "$(dirname "$1")") && target=$(readlink -f "$1") || exit 1
  [ ! -e "$target" ] || [ -f "$target" ] || fail "$1 is not a plain file"
  draft=$(mktemp "${target%/*}/.kubectl-etcd.XXXXXX") || exit 1
  trap 'rm -f "$draft"' EXIT
  cat >"$draft" || fail "$1 cannot be written"
  if [ "$3" = snapshot ]; then
    stated=$(tail -c 32 "$draft" | od -An -v -tx1 | tr -d ' \\n')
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
"""
DRAFTS = ".kubectl-etcd.*"
_TAKE = f'{PUT}put "$path" "$mode" "$whole"'
_DESCRIBE = f'{PUT}echo "$(stat -Lc "%a %s" "$path") $(fingerprint <"$path")"'


def read_part(host: Host, path: str, offset: int, length: int) -> bytes:
    return host.run(_READ, path=path, start=str(offset + 1), length=str(length))


def write(host: Host, path: str, data: bytes, mode: int = 0o600) -> None:
    """Makes missing folders, and follows a link. If it fails, the file is as it was."""
    host.run(_TAKE, 60, data, path=path, mode=f"{mode:o}", whole=fingerprint(data))


def pass_on(source: Host, target: Host, path: str, seconds: float) -> None:
    """Writes one host's file, with its mode, to the same path on another."""
    mode, _, whole = source.run(_DESCRIBE, seconds, path=path).decode().strip().partition(" ")
    copy(source, 'cat "$path"', target, _TAKE, seconds, path=path, mode=mode, whole=whole)


def fingerprint(data: bytes) -> str:
    """What `put` holds its input against."""
    return f"{len(data)} {hashlib.sha256(data).hexdigest()}"
