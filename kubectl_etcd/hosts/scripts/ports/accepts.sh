# Prints `accepts` if TCP connects.
# Variables: address, port, limit
# shellcheck disable=SC2016 # bash expands them
if timeout "$limit" bash -c ': <>"/dev/tcp/$0/$1"' "$address" "$port" 2>/dev/null; then
  echo accepts
fi
