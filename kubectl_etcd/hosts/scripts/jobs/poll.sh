# Waits up to two seconds. Prints `running`, `lost` or the job's exit code, and then its log's end.
# Variables: none
cd /run/kubectl-etcd 2>/dev/null || { echo lost; exit; }
for _ in $(seq 20); do [ -e job.code ] || sleep 0.1; done
if systemctl is-active --quiet kubectl-etcd-job; then echo running
else cat job.code 2>/dev/null || echo lost; fi
grep -v '^{"level"' job.log 2>/dev/null | tail -n 40
