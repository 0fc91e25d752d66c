# shellcheck shell=bash
apt_install gnupg gnupg1
