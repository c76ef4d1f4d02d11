"""kubeadm's configuration and files, and what it takes to run it on a host."""
