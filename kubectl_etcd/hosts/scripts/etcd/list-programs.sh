# Prints the files that a new external member needs from this one: its unit and its programs, or for
# a static pod, what makes the kubelet run without a cluster.
# Variables: unit, programs
if [ -n "$unit" ]; then
  # shellcheck disable=SC2046 # a word for each file
  set -- $(systemctl show "$unit" -p FragmentPath -p DropInPaths --value)
  for file in $programs; do [ ! -e "$file" ] || set -- "$@" "$file"; done
else
  config=$(systemctl show kubelet -p ExecStart | sed -n 's/.*--config[= ]\([^ ;]*\).*/\1/p')
  for file in /etc/systemd/system/kubelet.service.d/* $config; do
    [ ! -f "$file" ] || set -- "$@" "$file"
  done
fi
printf '%s\n' "$@" | sort -u
