"""What is done on a host: to kubeadm's static pods and files, or to a systemd unit."""
