# shellcheck shell=bash
# Makers of the disk images and live systems that cfgdrive reads, and of those that it must name.
apt_install e2fsprogs qemu-utils squashfs-tools xfsprogs btrfs-progs cryptsetup-bin
