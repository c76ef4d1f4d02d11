# Prints the end of what an external member has logged since this time.
# Variables: unit, since
if [ -n "$unit" ]; then journalctl -u "$unit" -o cat --since="@$since" 2>/dev/null | tail -n 200
else find /var/log/pods/kube-system_etcd-*/etcd -type f -newermt "@$since" -exec tail -qn 200 {} +
fi 2>/dev/null || true
