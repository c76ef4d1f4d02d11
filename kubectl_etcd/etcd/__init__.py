"""One client protocol for etcd, with gRPC and etcdctl behind it."""
