# Stops a service. The end of the lock starts each one again that has a `stopped-` file.
# Variables: service
[ "$(systemctl is-active "$service")" = inactive ] ||
  touch "/run/kubectl-etcd-lock/stopped-$service"
systemctl stop "$service"
