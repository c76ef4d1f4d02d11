# Removes the marker of a restore that has finished.
# Variables: data_dir
rm -f "$data_dir/member/kubectl-etcd.json"
