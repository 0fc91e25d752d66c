# shellcheck shell=bash disable=SC2034,SC2154
# What make-disk and make-image share. They set $packages, an installed tree, and $dir, the folder to fill.
here=$(dirname "$0")
work=$dir/work root=$dir/work/root
export MTOOLS_SKIP_CHECK=1
mkdir "$work"
trap 'rm -rf --one-file-system "$work"' EXIT

# norandmaps lets the emulator reuse the code that it has translated for one process in the next.
# On a busy host the kernel miscalibrates the TSC, and its clock would run several times too fast.
cmdline='console=ttyS0 quiet tsc=unstable mitigations=off norandmaps nokaslr cryptomgr.notests no_timer_check nowatchdog selinux=0 apparmor=0 audit=0 init_on_alloc=0'

make_root() {
	cp -a "$packages" "$root"
	rm -f "$root"/etc/{resolv.conf,apt/sources.list,ssh/ssh_host_*} "$root"/boot/initrd*
	cp -r --preserve=mode "$here/root/." "$root"
	echo SELINUX=disabled >"$root/etc/selinux/config"
	chmod -R go-w "$root/usr/local/sbin" "$root/etc/systemd"
	chmod 755 "$root" "$root/etc" "$root/usr" "$root/usr/local"
	touch "$root/etc/resolv.conf"
	mkdir -p "$root/var/lib/guest"
	systemctl --quiet --root "$root" enable guest-check.service
	systemctl --quiet --root "$root" mask serial-getty@ttyS0.service getty.target getty-static.service timers.target \
		e2scrub_reap.service systemd-binfmt.service proc-sys-fs-binfmt_misc.automount systemd-pstore.service \
		systemd-firstboot.service ldconfig.service systemd-journal-catalog-update.service \
		dev-hugepages.mount dev-mqueue.mount sys-kernel-{debug,tracing,config}.mount sys-fs-fuse-connections.mount \
		modprobe@{drm,fuse,configfs,efi_pstore,dm_mod,loop}.service
	# An empty machine-id would mean a first boot, at which systemd enables every unit that it has.
	echo 0123456789abcdef0123456789abcdef >"$root/etc/machine-id"
}

# make_initrd FILE [MODULE...]
make_initrd() {
	local initrd=$work/initrd number module
	mkdir -p "$initrd"/{bin,dev,proc,sys,root,modules}
	cp /bin/busybox "$initrd/bin"
	cp "$here/initrd/init" "$initrd"
	modprobe --dirname "$root" --set-version "$(basename "$root"/lib/modules/*)" --all --show-depends \
		virtio_pci virtio_blk virtio_scsi ata_piix sr_mod sd_mod ext4 isofs "${@:2}" |
		awk '$1 == "insmod" && !seen[$2]++ { print 100 + NR, $2 }' |
		while read -r number module; do xzcat -f "$module" >"$initrd/modules/$number.ko"; done
	(cd "$initrd" && find . | cpio --quiet -o -H newc) >"$1"
}

put() { dd status=none conv=notrunc of="$dir/disk.raw" "$@"; }
