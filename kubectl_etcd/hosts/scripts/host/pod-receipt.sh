# Runs the script in $0, and says how it ended: exec can report success for a command that was
# killed with its container. Runs without the prelude.
# Variables: none
sh -c "$0"; printf "\nkubectl-etcd exit %s\n" $? >&2
