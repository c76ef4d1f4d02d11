"""What a node has beyond what `kubeadm join` builds, and how a new node gets it.

A setting is a path and a value, such as ("etcd", "flags", "quota-backend-bytes"). `differences`
finds a node's settings, `carrying` chooses those for a new node, and `applying` gives them to
kubeadm and checks the result.
"""
