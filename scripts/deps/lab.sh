# shellcheck shell=bash
# What the tests of `cfgdrive run` need beyond the guest.
apt_install qemu-system-arm qemu-efi-aarch64 iproute2 util-linux
