"""The real engine, plans, guards and steps, on a simulated etcd, API, hosts and clock."""
