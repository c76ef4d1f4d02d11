# Reads the database into the page cache. One that does not fit would only push out what is in use.
# Variables: data_dir, limit
database=$data_dir/member/snap/db
spare=$(awk '/^MemAvailable:/ {print $2}' /proc/meminfo)
needed=$(du -k "$database" | cut -f1)
[ "$needed" -gt $((spare / 2)) ] || timeout "$limit" cat "$database" >/dev/null
