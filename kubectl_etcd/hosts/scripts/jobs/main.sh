# What systemd runs: the job, and then a note of its exit code. Runs without the prelude.
# Variables: none
cd /run/kubectl-etcd || exit
sh job.sh >job.log 2>&1; code=$?
rm -f job.sh job.input; echo $code >job.tmp; mv job.tmp job.code
