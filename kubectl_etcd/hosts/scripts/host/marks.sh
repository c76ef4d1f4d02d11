# Comes first in every command. What precedes these marks is not the script's: a login shell's
# banner, or sudo's warnings.
# Variables: none
echo kubectl-etcd errors >&2; echo kubectl-etcd output
