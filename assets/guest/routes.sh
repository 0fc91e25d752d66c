# shellcheck shell=sh
# For ifupdown, older cloud-init adds routes with net-tools' `route`, and ignores it
# when that is missing or fails. On any other guest this does nothing.

# add GATEWAY OWN-ADDRESS ROUTE...
add() {
	grep -qis "post-up route add.* gw $1 " /etc/network/interfaces.d/50-cloud-init* || return 0
	device=
	[ -z "$2" ] || device=$(ip -o address show to "$2" | awk 'NR == 1 { print $2 }')
	shift 2
	ip route add "$@" ${device:+dev "$device"} 2>/dev/null || true # It may well be there.
}
