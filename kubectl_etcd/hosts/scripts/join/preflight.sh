# A job: runs kubeadm's preflight, and pulls the images that kubeadm does not know of.
# Variables: configuration, discovery, patches, ignored, is_in_use, images, socket
. lib/join-inputs.sh
if [ -n "$is_in_use" ]; then apart 'kubeadm join phase preflight "$@"' "$@"
else kubeadm join phase preflight "$@"; fi
for image in $images; do
  if command -v crictl >/dev/null; then
    set -- crictl ${socket:+"--runtime-endpoint=$socket"}
    "$@" inspecti "$image" >/dev/null 2>&1 || said=$("$@" pull "$image" 2>&1)
  else  # ctr knows nothing of the runtime's mirrors and credentials, so it cannot try a pull
    ctr -n k8s.io images list -q 2>/dev/null | grep -qF "$image" || echo "[UNTRIED] $image"
  fi || fail "[ERROR ImagePull]: $image: $(printf %s "$said" | tail -n 1)"
done
