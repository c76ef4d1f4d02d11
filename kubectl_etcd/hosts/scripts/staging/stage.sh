# Makes a member's new data from the snapshot in the working folder.
# Variables: work, data_dir, sha256, name, peer_urls, cluster, token, bump, marker
. lib/put.sh
umask 077; cd "$work"
[ "$(head -c -32 snapshot.db | sha256sum | cut -c1-64)" = "$sha256" ] ||
  fail "the snapshot that arrived is not the one that was verified"
env -i /var/lib/kubectl-etcd/tools/etcdutl snapshot restore snapshot.db --data-dir=new \
  --name="$name" --initial-advertise-peer-urls="$peer_urls" --initial-cluster="$cluster" \
  --initial-cluster-token="$token" --bump-revision="$bump" --mark-compacted >log 2>&1 ||
  fail "etcdutl fails: $(tail -n 1 log)"
rm snapshot.db; put_text new/member/kubectl-etcd.json 600 "$marker"
chown -R --reference="$data_dir" new; sync -f new
