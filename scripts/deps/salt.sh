# shellcheck shell=bash disable=SC2154
apt_install python3-venv python3-yaml python3-reclass reclass gnupg apt-utils iproute2 rsync jq gettext-base procps wget git

# salt_release VERSION DIR - Salt's own package. It sees Debian's reclass, which its adapters import.
salt_release() {
	/usr/bin/python3 -m venv "$2"
	"$2/bin/pip" install --quiet "salt==$1"
	local site
	site=$("$2/bin/python" -c 'import site; print(site.getsitepackages()[0])')
	ln -s /usr/lib/python3/dist-packages/reclass "$site/reclass"
	"$2/bin/pip" install --quiet six pyparsing
	# reclass 1.7 uses a name that Python 3.10 moved.
	echo 'import collections, collections.abc; collections.Iterable = collections.abc.Iterable' >"$site/reclass.pth"
}
cached salt-3006.27 salt_release 3006.27
cached salt-3008.3 salt_release 3008.3

# The package is unpacked, not installed, because installing it starts a server.
postgresql_server() {
	apt_install libpq5 libxml2 libxslt1.1 libicu72 postgresql-client-15
	apt_update
	(cd "$1" && apt-get download -qq postgresql-15 && dpkg-deb -x postgresql-15_*.deb . && rm postgresql-15_*.deb)
}
cached postgresql-15 postgresql_server
