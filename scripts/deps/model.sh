# shellcheck shell=bash
apt_install reclass python3-yaml python3-venv

install_reclass_rs() {
	/usr/bin/python3 -m venv "$1"
	"$1/bin/pip" install -q reclass-rs==0.11.0
}
cached reclass-rs-0.11.0 install_reclass_rs
