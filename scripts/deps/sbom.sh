# shellcheck shell=bash
# CycloneDX's own library, which ships the schemas and validates against them.
apt_install python3-venv

cyclonedx() {
	/usr/bin/python3 -m venv "$1"
	"$1/bin/pip" install -q --no-compile 'cyclonedx-python-lib[json-validation]==11.0.0'
}
cached cyclonedx-1 cyclonedx
