"""Changes where etcd runs apart from kubeadm, and a host may have either role or both."""
