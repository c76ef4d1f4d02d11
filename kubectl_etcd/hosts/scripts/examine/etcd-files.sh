# Reports etcd's CA, whether its key is there, and which folders, one on each line, have data.
# Variables: ca, ca_key, folders
. lib/report.sh
[ ! -f "$ca" ] || say ca "$(base64 -w0 "$ca")"
[ ! -s "$ca_key" ] || say ca-key yes
printf '%s\n' "$folders" | while IFS= read -r folder; do
  [ ! -e "$folder/member" ] || say data "$folder/member"
done
