# Makes one request with the host's kubectl. Standard input has a kubeconfig or its path on one
# line, a line of NAME=VALUE for each environment variable, an empty line, and the body.
# Variables: words, path, limit
. lib/no-proxy.sh
command -v kubectl >/dev/null || { echo "Error from server (NoKubectl): no kubectl"; exit; }
IFS= read -r kubeconfig
while IFS= read -r variable && [ -n "$variable" ]; do export "${variable?}"; done
case $kubeconfig in
  /*) file=$kubeconfig ;;
  *) file=; trap 'rm -f "$file"' EXIT; fail_on_signals
     file=$(mktemp -p /run); printf %s "$kubeconfig" >"$file" ;;
esac
exec 3>&1
# shellcheck disable=SC2086 # flags and a verb
said=$(kubectl --kubeconfig="$file" --cache-dir=/dev/null --request-timeout="${limit}s" \
  $words --raw "$path" 2>&1 >&3) || printf '\n%s\n' "${said:-kubectl failed}"
