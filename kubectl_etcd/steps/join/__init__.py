"""Bringing a node in: a learner first, which `kubeadm join` adopts and promotes."""
