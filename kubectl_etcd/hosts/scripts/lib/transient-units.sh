# Stops the plugin's own units. A transient unit may end by itself at any moment, and systemd then
# fails to stop it.
# Variables: none
stop_transient() {
  ! systemctl is-active --quiet "$1" || systemctl stop "$1" || ! systemctl is-active --quiet "$1" ||
    fail "$1 does not stop"
}
drop_safety_net() { stop_transient kubectl-etcd-safety-net; rm -f /run/kubectl-etcd-safety-net.sh; }
