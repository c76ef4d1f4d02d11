# Prints `yes` if the file has this text. grep gets lines of a bounded length, whatever the data.
# Variables: path, text
tr '\0' '\n' <"$path" | grep -qaF -e "$text" && echo yes || true
