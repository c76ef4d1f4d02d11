# Holds the shared SSH connection until its input closes, so that it ends with the plugin however
# that ends. Runs without the prelude.
# Variables: none
echo "kubectl-etcd uid $(id -u)"; exec cat >/dev/null
