# Turns the copy of a member's data into a snapshot. $alone is staging/run-alone.sh.
# Variables: work, alone, limit
umask 077; cd "$work"
env -i PATH="$PATH" unshare --net sh -ec "$alone" sh "$limit"
rm -r copy
