# A job or a safety net, since the restart cuts a pod's connection, and the edit must not go without
# it. Each program reads its file only as it starts; the kubelet starts the controllers again.
# Variables: files, server
. lib/processes.sh
. lib/set-server.sh
for file in $files; do set_server "$file" "$server"; done
for name in controller-manager scheduler; do
  # shellcheck disable=SC2046 # a word for each process
  case $files in *"/$name.conf"*) kill $(pids_of kube-$name) 2>/dev/null || true ;; esac
done
case $files in */etc/kubernetes/kubelet.conf*) sleep 0.5; systemctl restart kubelet ;; esac
