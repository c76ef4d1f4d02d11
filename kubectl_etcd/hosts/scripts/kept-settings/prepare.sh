# Makes the folder for erased hosts' settings.
# Variables: none
umask 077; mkdir -p /var/lib/kubectl-etcd/settings
chmod 700 /var/lib/kubectl-etcd /var/lib/kubectl-etcd/settings
