#!/bin/sh
# Runs before cloud-init's first stage. An image that pins its datasource runs cloud-init even with no drive, and
# the node would then count as new, and lose its address and host keys. So have it trust its cache for that boot.
marker=/var/lib/cloud/instance/manual-clean
[ ! -L $marker ] || rm -f $marker

# The datasources that ds-identify has left, if it has spoken.
sources=$(sed -n 's/^datasource_list://p' /run/cloud-init/cloud.cfg 2>/dev/null | tr -c 'A-Za-z0-9' ' ')
for source in ${sources:-ConfigDrive NoCloud}; do
	case $source in
	None) continue ;;
	ConfigDrive) labels='config-2 CONFIG-2' ;;
	NoCloud)
		labels='cidata CIDATA'
		! grep -Eqs 'ds=nocloud[^ ]*;(s|seedfrom)=' /proc/cmdline /sys/class/dmi/id/product_serial || exit 0
		;;
	*) exit 0 ;; # This disk has been moved to a cloud.
	esac
	for label in $labels; do
		[ -z "$(blkid -c /dev/null -t "LABEL=$label" -o device)" ] || exit 0
	done
done

# cloud-init drops its cache when Python's version differs from the one noted here.
rm -f /var/lib/cloud/data/python-version

# A link into /run leads nowhere at the next boot, however this one ends.
mkdir -p /run/cfgdrive
: >/run/cfgdrive/no-drive
[ -e $marker ] || ln -s /run/cfgdrive/no-drive $marker
