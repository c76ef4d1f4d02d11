# Puts a member's settings back, and starts it.
# Variables: unit, file
if [ -n "$unit" ]; then
  [ ! -e "$file.parked" ] || mv "$file.parked" "$file"
  systemctl reset-failed "$unit" 2>/dev/null || true; systemctl start --no-block "$unit"
else
  . static-pods/unpark.sh
  systemctl start kubelet
fi
