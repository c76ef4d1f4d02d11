# `set_server KUBECONFIG URL`. It edits on the host, because a safety net has no plugin to ask.
# Variables: none
. lib/put.sh
set_server() {
  edited=$(sed "s,^\( *server:\).*,\1 $2," "$1") && put_text "$1" "$(stat -Lc %a "$1")" "$edited
"
}
