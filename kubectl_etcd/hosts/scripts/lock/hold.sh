# Holds the host's lock for as long as lines keep arriving, and then runs the undoing that was left
# with it. `step` is held by each command under the lock, so the undoing never runs beside one.
# Variables: claim, silence
umask 077; mkdir -p /run/kubectl-etcd-lock; cd /run/kubectl-etcd-lock; exec 9>>lock
flock -w 2 9 || exit
end() { rm -f live; flock step sh -c '[ ! -f undo ] || sh undo; rm -f undo' >/dev/null 2>&1; }
printf '%s\n' "$claim" >claim
end; trap end EXIT; trap exit HUP INT PIPE TERM
cp claim live; echo held
while timeout "$silence" sh -c 'read -r _' 9>&-; do :; done
