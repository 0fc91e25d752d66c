# shellcheck shell=bash
# The referees of templates: Salt's renderer and ansible-core's template action. Ansible 9 brings core 2.16.
apt_install python3-venv iproute2

jinja_referee() {
	/usr/bin/python3 -m venv "$1"
	"$1/bin/pip" install -q --no-compile jinja2==3.1.6 ansible==9.13.0 netaddr==1.3.0 salt==3008.4 jsonpatch==1.33
}
cached jinja-referee-1 jinja_referee
