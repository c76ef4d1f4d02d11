# Runs under `apart`, without the prelude. Its arguments are further phases of `kubeadm init`.
# Variables: none
cat >/etc/kubernetes/input
for phase in "control-plane all" "$@"; do
  # shellcheck disable=SC2086 # a phase is two words
  said=$(kubeadm init phase $phase --dry-run --config /etc/kubernetes/input 2>&1) ||
    { echo "$said" | grep -v "^To see the stack" >&2; exit 1; }
done
# shellcheck disable=SC2044 # kubeadm's names have no spaces
for file in $(find /etc/kubernetes -name "*.yaml"); do base64 -w0 <"$file"; echo; done
