"""Values: a cluster, its members, nodes and hosts, an intent, a plan and its steps."""
