# Installs the files of the archive on standard input. $digests has a hash and a path on each line,
# since tar takes a stream that is cut between two files for a whole one.
# Variables: paths, digests
. lib/put.sh
. carry/note.sh
scratch=; trap 'rm -rf "$scratch"' EXIT; fail_on_signals
scratch=$(mktemp -dp /var/lib/kubectl-etcd); tar -xpf - -C "$scratch"
printf '%s\n' "$digests" | while read -r digest path; do
  file=$scratch$path
  [ -f "$file" ] || fail "$path did not arrive"
  # shellcheck disable=SC2094 # put writes $path, which is not $file
  put "$path" "$(stat -c %a "$file")" "$(wc -c <"$file") $digest" <"$file"
  chown --reference="$file" "$path"
done
