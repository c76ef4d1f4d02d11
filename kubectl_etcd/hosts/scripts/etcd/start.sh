# Starts an external member's unit, or with none, the kubelet.
# Variables: unit
unit=${unit:-kubelet}
systemctl daemon-reload; systemctl enable --quiet "$unit"
systemctl reset-failed "$unit" 2>/dev/null || true
systemctl restart --no-block "$unit"
