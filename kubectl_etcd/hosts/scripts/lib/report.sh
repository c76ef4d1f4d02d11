# Prints findings as lines of a key, a tab and a value.
# Variables: none
say() { printf '%s\t%s\n' "$1" "$2"; }
each() { while IFS= read -r line; do [ -z "$line" ] || say "$1" "$line"; done; }
free_at() { at=$1; until [ -d "$at/" ]; do at=${at%/*}; done; stat -fc '%a %S' "$at/"; }
