# Stops the controller manager and the scheduler.
# Variables: manifests
. lib/stop-static-pods.sh
park
for name in kube-controller-manager kube-scheduler; do within 35 is_gone $name || force $name; done
