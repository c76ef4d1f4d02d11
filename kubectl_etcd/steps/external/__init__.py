"""The steps that only external etcd has."""
