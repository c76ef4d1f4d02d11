# Prints the size of the database, and of a snapshot that is arriving in its place. In blocks, since
# a database's length grows by leaps.
# Variables: data_dir
stat -c %b "$data_dir"/member/snap/* 2>/dev/null || true
