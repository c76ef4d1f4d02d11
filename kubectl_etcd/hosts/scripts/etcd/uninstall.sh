# Takes an external member off its host. Its settings go last, since they are how a later run knows
# what is left to do.
# Variables: unit, file, data_dir, keep_data, keys
. lib/stop-member.sh
if [ -n "$keep_data" ]; then set_aside; else rm -rf "$data_dir/member"; fi
if [ -n "$keys" ] && cd "$keys" 2>/dev/null; then
  rm -f ca.pem ca-key.pem member-*.pem admin-*.pem node-*.pem
  rm -f ca.crt ca.key server.crt server.key peer.crt peer.key healthcheck-client.*
  [ -n "$unit" ] || rm -f ../apiserver-etcd-client.crt ../apiserver-etcd-client.key
fi
if [ -z "$unit" ] && [ ! -e /etc/kubernetes/kubelet.conf ]; then
  systemctl stop kubelet; rm -f /etc/systemd/system/kubelet.service.d/20-etcd-service-manager.conf
  systemctl daemon-reload
fi
drop_settings
