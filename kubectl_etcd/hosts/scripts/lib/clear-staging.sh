# Removes a restore's working folder, and its copies of etcd's programs.
# Variables: work
! grep -qF " /var/lib/kubectl-etcd/tools/image " /proc/mounts ||
  ctr -n k8s.io images unmount --rm /var/lib/kubectl-etcd/tools/image
rm -rf "$work" /var/lib/kubectl-etcd/tools
rmdir "${work%/*}" /var/lib/kubectl-etcd 2>/dev/null || true
