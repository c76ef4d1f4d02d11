# The krew manifest. `make dist` adds the version, and each archive with its address and checksum.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: etcd
spec:
  shortDescription: Change a kubeadm control plane, keeping quorum
  description: |
    Shows control-plane nodes beside their etcd members. Adds, removes and
    replaces them behind quorum guards. Saves and restores snapshots, recovers
    from lost quorum, and defragments.
  caveats: |
    Changes run commands on the hosts, over SSH with passwordless sudo.
    For completion, link the plugin under a second name, in a folder on PATH:
      ln -s "$(command -v kubectl-etcd)" ~/.local/bin/kubectl_complete-etcd
