"""Ansible inventories, as Kubespray reads them."""
