# kubeadm would send its own requests through a proxy, and write that into the manifests.
# Variables: none
unset HTTP_PROXY HTTPS_PROXY NO_PROXY ALL_PROXY http_proxy https_proxy no_proxy
