"""Real kubeadm clusters on one machine. docs/testing.md says how they work."""
