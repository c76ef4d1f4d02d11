# The krew manifest, as a template. No archive is built or published yet, so the version, address
# and checksum are placeholders; the README says how to install from source.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: etcd
spec:
  version: v${VERSION}
  shortDescription: Change a kubeadm control plane, keeping quorum
  description: |
    Shows control-plane nodes beside their etcd members. Adds, removes and
    replaces them, and moves etcd's leadership, behind quorum guards.
  caveats: |
    Changes run kubeadm on the hosts, over SSH with passwordless sudo.
  platforms:
    - selector:
        matchLabels:
          os: ${OS}
          arch: ${ARCH}
      uri: ${RELEASE_URL}/kubectl-etcd_${VERSION}_${OS}_${ARCH}.tar.gz
      sha256: ${SHA256}
      bin: kubectl-etcd
