# Runs as the host's lock ends: starts what was stopped, and removes the working folders of the main
# member and the events member.
# Variables: main, events
set +e
for mark in /run/kubectl-etcd-lock/stopped-*; do
  [ ! -e "$mark" ] ||
    { systemctl start --no-block "${mark#/run/kubectl-etcd-lock/stopped-}"; rm "$mark"; }
done
for work in "$main" "$events"; do
  . lib/clear-staging.sh
done
