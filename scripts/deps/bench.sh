# shellcheck shell=bash
apt_install time genisoimage xorriso cloud-image-utils openssl libarchive-tools pigz
apt_install libpcre2-8-0 libssl3 zlib1g libcrypt1

# nginx is unpacked, not installed, so that no service starts.
unpack_nginx() {
	apt_update
	(cd "$1" && apt-get download -qq nginx 2>/dev/null && dpkg -x nginx_*.deb . && rm nginx_*.deb)
}
cached nginx-1 unpack_nginx
