# Prints the keys in a member's database that end with this text.
# Variables: data_dir, ending
tr -c '[:graph:]' '\n' <"$data_dir/member/snap/db" | grep -F -e "$ending" |
  grep -oE -e "/[-A-Za-z0-9_./]*$ending" | sort -u
