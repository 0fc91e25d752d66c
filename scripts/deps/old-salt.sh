# shellcheck shell=bash disable=SC2154
# The Salt that cfg01 nodes have, unpatched, on Python 2.7.
apt_install python3-reclass

old_salt() {
	local dir=$1
	if ! command -v micromamba >/dev/null; then
		echo "Salt 2017.7 needs Python 2.7 from conda-forge, and Debian 12 has no client for that." >&2
		echo "Put micromamba on PATH, as the mamba project's installation guide describes, and run this again." >&2
		return 1
	fi
	micromamba create -y -q -p "$dir/python" -c conda-forge python=2.7 pip m2crypto pycrypto psutil
	# With no compiler, the libraries leave out their optional C parts.
	CC=false PIP_NO_PYTHON_VERSION_WARNING=1 "$dir/python/bin/pip" install --quiet --no-deps salt==2017.7.8 tornado==4.2.1 pyzmq==17.1.2 \
		msgpack-python==0.4.6 PyYAML==3.11 Jinja2==2.8 MarkupSafe==1.1.1 futures==3.3.0 requests==2.9.1 \
		pyparsing==2.0.3 six==1.10.0 netaddr==0.7.18 CherryPy==3.5.0 enum34==1.1.10
	cp -r /usr/lib/python3/dist-packages/reclass "$dir/python/lib/python2.7/site-packages"
	"$dir/python/bin/python" -m compileall -q "$dir/python/lib/python2.7/site-packages/reclass"
	ln -s python/bin "$dir/bin"
}
(
	flock 9
	cached salt-2017.7.8 old_salt
) 9>"$cache/old-salt.lock"
