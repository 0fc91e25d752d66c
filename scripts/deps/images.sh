# shellcheck shell=bash
# Independent readers and writers of ISO and FAT, and Debian's tools for making bootable images.
apt_install xorriso genisoimage libarchive-tools 7zip python3-pycdlib util-linux fdisk dosfstools mtools cloud-image-utils \
	cpio grub-common grub-pc-bin grub-efi-amd64-bin isolinux syslinux-common syslinux-utils
