# Comes before every script. sudo's own PATH may leave out where kubeadm is. A login takes proxies
# from /etc/environment, and scripts ask only the cluster's own addresses, which NO_PROXY often
# leaves out.
# Variables: none
set -eu
export LC_ALL=C PATH="$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin"
unset HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
fail() { echo "$*" >&2; exit 1; }
fail_on_signals() { trap 'trap "" PIPE; fail "a signal ended the script"' HUP PIPE TERM; }
addresses() { ip -o addr show | awk '{sub("/.*", "", $4); print $4}'; }
