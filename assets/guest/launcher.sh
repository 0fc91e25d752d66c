#!/bin/sh
# Install the agent and its plan from the config drive, then run the agent and wait for it.
set -eu
run=/run/cfgdrive state=/var/lib/cfgdrive agent=/usr/local/bin/cfgdrive-agent
disc=$run/launcher-disc
rm -f /var/lib/cloud/scripts/per-boot/zzzz-cfgdrive
[ -e $run/drive-id ] || exit 0 # Left over from a boot with another drive.

fail() {
	line="cfgdrive: first boot failed at step \"launch\": $1"
	echo "$line" >&2
	echo "$1" >$run/hold
	# /dev/console is only the last of the kernel's consoles.
	consoles=$(cat /sys/class/tty/console/active) || true
	for console in $consoles; do
		echo "$line" | timeout 5 dd of="/dev/$console" conv=nocreat status=none 2>/dev/null || true
	done
	exit 1
}

# Labels and device names are not unique, so look at the id on each candidate.
mount_drive() {
	for tag in LABEL=config-2 LABEL=CONFIG-2 LABEL=cidata LABEL=CIDATA TYPE=iso9660; do
		for device in $(blkid -c /dev/null -t $tag -o device); do
			mount -o ro "$device" $disc 2>/dev/null || continue
			[ "$(cat $disc/cfgdrive/id 2>/dev/null)" != "$(cat $run/drive-id)" ] || return 0
			umount $disc
		done
	done
	return 1
}

# take NAME MODE DESTINATION - copy a file whose hash the drive's manifest must hold.
take() {
	install -D -m "$2" "$disc/cfgdrive/$1" "$3.new" || fail "cannot copy cfgdrive/$1 from the drive"
	if ! grep -q "$(sha256sum <"$3.new" | cut -c1-64)" $disc/cfgdrive/manifest.json; then
		rm -f "$3.new"
		fail "the drive is damaged: cfgdrive/$1 does not match the manifest"
	fi
}

if [ "$(cat $state/drive-id 2>/dev/null)" != "$(cat $run/drive-id)" ] || [ ! -x $agent ]; then
	install -d -m 700 $state $disc
	mount_drive || fail "no attached disc is drive $(cat $run/drive-id)"
	trap 'umount $disc' EXIT
	take cfgdrive-agent 755 $agent
	take plan.yaml 600 $state/plan.yaml
	trap - EXIT
	umount $disc
	install -m 644 $run/cfgdrive-agent.service /etc/systemd/system/
	sync
	mv -f $agent.new $agent
	mv -f $state/plan.yaml.new $state/plan.yaml
	systemctl daemon-reload || fail "the agent needs systemd"
	systemctl --quiet enable cfgdrive-agent.service || fail "cannot enable cfgdrive-agent.service"
	cp $run/drive-id $state/drive-id
	sync
fi

rm -f $run/hold
if ! systemctl start cfgdrive-agent.service; then
	$agent status | tail -n 1 >&2
	$agent version >/dev/null 2>&1 || fail "the agent does not run on $(uname -m): build the drive with the right --arch"
	exit 1
fi
