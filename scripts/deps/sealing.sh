# shellcheck shell=bash
apt_install age openssh-client
