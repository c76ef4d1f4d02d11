# Reports a node's manifests, patches and kubelet settings, and no key. kubeadm records nowhere
# which folder `--patches` named, so the usual ones are searched.
# Variables: pki
. lib/report.sh
send() {
  while IFS= read -r file; do
    # shellcheck disable=SC2015 # either test may skip the file
    [ -f "$file" ] && ! grep -q 'PRIVATE KEY' "$file" || continue
    [ "$(wc -c <"$file")" -le 262144 ] || continue
    say "$1" "$(base64 -w0 <"$file") $file"
  done
}
in_folder() {
  for file in "$1"/*; do printf '%s\n' "$file"; done
}
unit=$(systemctl show kubelet -p MainPID -p FragmentPath -p DropInPaths -p EnvironmentFiles \
  -p Environment 2>/dev/null) || true
shown() { printf '%s\n' "$unit" | sed -n "s/^$1=//p"; }
drop_ins=$(shown DropInPaths | tr ' ' '\n')
environment_files=$(shown EnvironmentFiles | sed 's/ (ignore_errors=.*//')
words=$(tr '\0' '\n' 2>/dev/null <"/proc/$(shown MainPID)/cmdline") || true
printf '%s\n' "$words" | each word
# shellcheck disable=SC2086 # a word for each file
[ -n "$words" ] ||
  words=$(cat /dev/null $drop_ins $environment_files 2>/dev/null | tr -s "\"' " '\n') || true
flag() { printf '%s\n' "$words" | sed -n "s/.*--$1=//p; /^--$1\$/{n;p;}" | tail -n 1; }

in_folder /var/lib/kubectl-etcd/parked | send manifest
in_folder /etc/kubernetes/manifests | send manifest
say environment "$(shown Environment)"
shown FragmentPath | send unit
printf '%s\n' "$drop_ins" | send drop-in
printf '%s\n' "$environment_files" | each environment-file
printf '%s\n' "$environment_files" | send variables
config=$(flag config); printf '%s\n' "${config:-/var/lib/kubelet/config.yaml}" | send config
folder=$(flag config-dir); [ -z "$folder" ] || find -L "$folder" -name '*.conf' | send file
named=$(grep -hsA1 '^ *patches:' /etc/kubernetes/*.y*ml /etc/kubeadm/*.y*ml |
  sed -n 's/^ *directory: *//p' | tr -d "\"'" | grep '^/.') || true
for folder in /etc/kubernetes/*patch* /etc/kubeadm/*patch* $named; do
  in_folder "${folder%/}" | grep -E '/(etcd|kube|coredns)[^/]*[.](yaml|json)$' | send file
done
printf '%s\n' "$pki/apiserver.crt" | send certificate
