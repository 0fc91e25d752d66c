# shellcheck shell=bash
# Debian's cloud-init as a referee. It is unpacked, never installed, so none of its services run here.
apt_install python3 python3-yaml python3-jinja2 python3-jsonschema python3-jsonpatch python3-configobj \
	python3-requests python3-oauthlib python3-serial python3-netifaces cloud-image-utils qemu-utils mtools libarchive-tools openssl

# unpack_package PACKAGE SUITE DIR
unpack_package() {
	local package=$1 suite=$2 dir=$3 mirror
	apt_update
	# shellcheck disable=SC2016 # apt fills in $(REPO_URI).
	mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | awk '!/security/ && /\/debian\/?$/ && !n++')
	mkdir -p "$dir/apt/lists/partial"
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$dir/apt/sources.list"
	local apt=(apt-get -qq -o "Dir::Etc::SourceList=$dir/apt/sources.list" -o Dir::Etc::SourceParts=- -o APT::Sandbox::User=root
		-o "Dir::State::Lists=$dir/apt/lists" -o Dir::State::Status=/dev/null -o "Dir::Cache=$dir/apt" -o Acquire::Languages=none)
	"${apt[@]}" update
	(cd "$dir/apt" && "${apt[@]}" download "$package")
	dpkg-deb -x "$dir"/apt/*.deb "$dir"
	rm -rf "$dir/apt"
}

for suite in bullseye bookworm trixie; do
	cached "cloud-init-$suite" unpack_package cloud-init "$suite"
done
cached netplan-examples unpack_package netplan.io bookworm
