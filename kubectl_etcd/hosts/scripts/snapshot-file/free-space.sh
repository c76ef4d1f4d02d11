# Prints the free blocks, and their size, where a file is to be written.
# Variables: path
[ ! -e "$path" ] || [ -f "$path" ] || fail "$path is not a plain file"
[ -d "${path%/*}/" ] || fail "${path%/*} is not a folder"
stat -fc '%a %S' "${path%/*}/"
