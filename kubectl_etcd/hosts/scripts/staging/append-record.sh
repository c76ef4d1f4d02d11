# Writes a record into the copy of a member's log.
# Variables: record, path, offset
dd if="$record" of="$path" seek="$offset" oflag=seek_bytes conv=notrunc status=none
