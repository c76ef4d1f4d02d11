# Finds etcd's programs: in the running member, in its image, or on the host. Needs
# lib/processes.sh.
# Variables: image, data_dir, programs_dir
. lib/members-programs.sh
has_image() { ctr -n k8s.io images ls -q 2>/dev/null | grep -qxF -e "$image"; }
hosts_programs() { found=$(command -v etcdutl) && [ -x "${found%/*}/etcd" ] && echo "${found%/*}"; }
has_tools() { members_programs >/dev/null || has_image || hosts_programs >/dev/null; }
