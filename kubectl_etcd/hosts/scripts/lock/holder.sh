# Prints the claim of whoever holds the host's lock.
# Variables: none
[ ! -f /run/kubectl-etcd-lock/lock ] || flock -sn /run/kubectl-etcd-lock/lock true ||
  cat /run/kubectl-etcd-lock/claim
