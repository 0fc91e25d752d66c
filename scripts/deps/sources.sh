# shellcheck shell=bash
apt_install openssh-client zsh fish man-db
