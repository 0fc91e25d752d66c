# shellcheck shell=bash
apt_install python3-yaml

# Heat is only a referee here, so it and the Python packages that it needs are unpacked, not installed.
unpack_heat() {
	apt_update
	(
		cd "$1" || exit
		apt-get install -s --no-install-recommends -o Dir::State::status=/dev/null python3-heat |
			awk '$1 == "Inst" && $2 ~ /^python3?-/ && $2 != "python3-minimal" { print $2 }' | xargs apt-get download -qq 2>/dev/null
		for package in ./*.deb; do
			dpkg -x "$package" .
		done
		rm ./*.deb
	)
}
cached heat-19 unpack_heat
