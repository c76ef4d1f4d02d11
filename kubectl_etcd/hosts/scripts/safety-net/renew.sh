# Makes the net's delay begin again.
# Variables: none
touch -c /run/kubectl-etcd-safety-net.sh
