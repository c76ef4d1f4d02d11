# Prints the last line that etcd has logged at one of these levels since the job began.
# Variables: levels
logs=$(find /var/log/pods/kube-system_etcd-*/etcd -name '*.log' -newer /run/kubectl-etcd/job.main \
  2>/dev/null) || true
# shellcheck disable=SC2086 # a word for each file
[ -z "$logs" ] || grep -hE "\"level\":\"($levels)\"" $logs | sort | tail -n 1
