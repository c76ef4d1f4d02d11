# Reports etcd's manifest and environment files. A restore sets them aside for a moment, and they
# count all the same. Needs lib/report.sh.
# Variables: none
encoded() { head -c 262144 "$1" | base64 -w0; }
for file in /etc/kubernetes/manifests/etcd.yaml /var/lib/kubectl-etcd/parked/etcd.yaml; do
  [ ! -f "$file" ] || say manifest "$(encoded "$file")"
done
for unit in etcd etcd-events; do
  for file in /etc/$unit.env /etc/$unit.env.parked; do
    [ -f "$file" ] || continue
    program=$(systemctl show $unit -p ExecStart | sed -n 's/.*path=\([^ ]*\).*/\1/p')
    [ "$(head -c 4 "$program" 2>/dev/null | tail -c 3)" = ELF ] || program=
    say environment "$unit:$(systemctl show $unit -p User --value):$(encoded "$file"):$program"
    break
  done
done
