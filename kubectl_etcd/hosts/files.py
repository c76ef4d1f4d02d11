"""Reading parts of a file on a host, and writing one whole or not at all."""

import hashlib

from kubectl_etcd.hosts.host import Host

_READ = """
[ -f "$path" ] || fail "$path is not a plain file"
tail -c "+$start" "$path" 2>/dev/null | head -c "$length"
"""
# `put PATH MODE FINGERPRINT` takes the file from standard input, whose end looks the same when the
# connection is cut. The draft's name starts with a dot, or a kubelet would run it. `put_text PATH
# MODE TEXT` is for what a script has already. Both hold up under `set +e`.
PUT = """
fingerprint() { sha256sum | cut -c1-64; }
put() (
  trap '' PIPE; trap 'exit 1' HUP INT TERM
  (umask 022; mkdir -p "$(dirname "$1")") && target=$(readlink -f "$1") || exit 1
  draft=$(mktemp "${target%/*}/.kubectl-etcd.XXXXXX") || exit 1
  trap 'rm -f "$draft"' EXIT
  cat >"$draft" || fail "$1 cannot be written"
  [ "$(wc -c <"$draft") $(fingerprint <"$draft")" = "$3" ] || fail "$1 did not arrive whole"
  chmod "$2" "$draft" && sync "$draft" && mv -T "$draft" "$target" && sync "${target%/*}/"
)
put_text() {
  printf %s "$3" | put "$1" "$2" "$(printf %s "$3" | wc -c) $(printf %s "$3" | fingerprint)"
}
"""


def read_part(host: Host, path: str, offset: int, length: int) -> bytes:
    return host.run(_READ, path=path, start=str(offset + 1), length=str(length))


def write(host: Host, path: str, data: bytes, mode: int = 0o600) -> None:
    """Makes missing folders, and follows a link. If it fails, the file is as it was."""
    script = f'{PUT}put "$path" "$mode" "$whole"'
    host.run(script, 60, data, path=path, mode=f"{mode:o}", whole=fingerprint(data))


def fingerprint(data: bytes) -> str:
    """What `put` holds its input against."""
    return f"{len(data)} {hashlib.sha256(data).hexdigest()}"
