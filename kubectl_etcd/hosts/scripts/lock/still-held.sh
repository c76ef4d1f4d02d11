# Comes before each script under the lock, and fails unless this very claim holds it.
# Variables: claim
{ exec 8>>/run/kubectl-etcd-lock/step; flock 8
  grep -qsxF -e "$claim" /run/kubectl-etcd-lock/live; } ||
  fail "this run has lost its lock there"
