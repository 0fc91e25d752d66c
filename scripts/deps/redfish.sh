# shellcheck shell=bash
# sushy-tools, OpenStack's Redfish emulator. Its libvirt driver uses Debian's bindings.
apt_install python3-venv python3-libvirt openssl

install_sushy_tools() {
	/usr/bin/python3 -m venv --system-site-packages "$1"
	"$1/bin/pip" install -q sushy-tools==2.2.0
}
cached sushy-tools-2.2.0 install_sushy_tools
