# Reports a member's CAs, the size of its data, the room beside it, and any restore's marker.
# Variables: pki, etcd_ca, unit, image, data_dir, programs_dir
. lib/processes.sh
. lib/report.sh
. lib/etcd-tools.sh
bytes_in() { [ ! -e "$1" ] || echo "$(du -sk "$1" 2>/dev/null | cut -f1) 1024"; }
[ ! -f "$pki/ca.crt" ] || say ca "$(base64 -w0 "$pki/ca.crt")"
[ ! -f "$etcd_ca" ] || say etcd-ca "$(base64 -w0 "$etcd_ca")"
if [ -n "$unit" ]; then [ "$(systemctl show "$unit" -p MainPID --value)" = 0 ]
else is_gone etcd; fi || say runs yes
say data "$(bytes_in "$data_dir/member")"
say db "$(stat -c %s "$data_dir/member/snap/db" 2>/dev/null)"
[ -e "$data_dir" ] && [ ! -w "$data_dir" ] || say free "$(free_at "$data_dir")"
say state-free "$(free_at /var/lib/kubectl-etcd)"
say stale "$(bytes_in "$data_dir/kubectl-etcd/staging")"
! has_tools || say tools yes
say marker "$(cat "$data_dir/member/kubectl-etcd.json" 2>/dev/null)"
