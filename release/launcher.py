"""The entry point of the self-contained archive."""

from kubectl_etcd.cli.main import main

main()
