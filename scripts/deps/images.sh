# shellcheck shell=bash
apt_install xorriso genisoimage libarchive-tools 7zip python3-pycdlib util-linux fdisk gdisk dosfstools mtools cloud-image-utils
