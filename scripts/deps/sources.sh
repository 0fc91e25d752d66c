# shellcheck shell=bash
apt_install openssh-client zsh fish man-db libarchive-tools gcc libc6-dev
