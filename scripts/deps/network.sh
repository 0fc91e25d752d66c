# shellcheck shell=bash
# The library of netplan's generator, which cloud-init.sh unpacks. It runs only in a throw-away root.
apt_install libnetplan0
