# shellcheck shell=bash
apt_install time genisoimage xorriso cloud-image-utils openssl libarchive-tools
