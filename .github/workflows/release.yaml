name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  archive:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, image: "almalinux:8"}
          - {runner: ubuntu-24.04-arm, image: "almalinux:8"}
          - {runner: macos-15-intel, image: ""}
          - {runner: macos-15, image: ""}
    runs-on: ${{ matrix.runner }}
    # An archive needs the glibc that it was built on, or a later one. This is RHEL 8's.
    container: ${{ matrix.image }}
    steps:
      - if: matrix.image
        run: dnf install -y binutils git make tar
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - run: uv venv --seed --managed-python --python 3.12
      - run: make dist
      - name: See that it runs, and is the version of the tag
        run: |
          mkdir unpacked && tar -xzf dist/*.tar.gz -C unpacked
          test "$(unpacked/kubectl-etcd --version)" = "kubectl etcd $GITHUB_REF_NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/*.tar.gz

  publish:
    needs: archive
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: make manifest
        env:
          RELEASE_URL: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}
      - run: .venv/bin/uv build --wheel
      - run: gh release create "$GITHUB_REF_NAME" --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
