# Prints the cluster's CA certificate.
# Variables: pki
cat "$pki/ca.crt"
