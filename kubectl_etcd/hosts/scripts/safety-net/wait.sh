# Comes before a net's script. The delay begins again whenever the file is touched. Uptime holds
# when the clock is set. Whoever removes the file first has won: this, or safety-net/disarm.sh.
# Variables: delay
seen=never
while read -r now _ </proc/uptime; now=${now%.*}; do
  touched=$(stat -c %y /run/kubectl-etcd-safety-net.sh) || exit 0
  [ "$touched" = "$seen" ] || { seen=$touched; due=$((now + delay)); }
  [ "$now" -lt "$due" ] || break
  sleep 1
done
rm /run/kubectl-etcd-safety-net.sh; umask 077
