#!/bin/sh
# Have the drive's agent install itself and its plan, then run it and wait for it.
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

# Each drive that cloud-init offers is installed once. The agent may have taken up another since.
id=$(cat $run/drive-id)
if [ "$(cat $state/offered-id 2>/dev/null)" != "$id" ] || [ ! -x $agent ]; then
	install -d -m 700 $state $disc
	mount_drive || fail "no attached disc is drive $id"
	trap 'rm -f $agent.new; umount $disc' EXIT
	install -D -m 755 $disc/cfgdrive/cfgdrive-agent $agent.new || fail "cannot copy the agent from the drive"
	grep -q "$(sha256sum <$agent.new | cut -c1-64)" $disc/cfgdrive/manifest.json ||
		fail "the drive is damaged: cfgdrive/cfgdrive-agent does not match the manifest"
	trap 'rm -f $agent.new' EXIT
	umount $disc
	$agent.new version >/dev/null 2>&1 || fail "the agent does not run on $(uname -m): build the drive with the right --arch"
	why=$($agent.new take-up --id "$id" 2>&1) || fail "$(echo "${why#error: }" | head -n 1)"
	rm $agent.new
	echo "$id" >$state/offered-id
	sync
fi

rm -f $run/hold
# The unit comes after multi-user.target, which outside Debian's family may itself be waiting for cloud-init.
if ! systemctl start --job-mode=ignore-dependencies cfgdrive-agent.service; then
	$agent status | tail -n 1 >&2
	exit 1
fi
