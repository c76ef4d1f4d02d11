# Makes systemd read its unit files again.
# Variables: none
systemctl daemon-reload
