# shellcheck shell=bash
# libvirt, for the tests of `cfgdrive deploy`. Only libvirt-daemon-system has services, and it is left out:
# each test starts a daemon of its own.
apt_install libvirt-daemon libvirt-daemon-driver-qemu libvirt-clients qemu-system-x86 qemu-utils ovmf \
	openssh-client iproute2 util-linux
