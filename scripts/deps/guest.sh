# shellcheck shell=bash disable=SC2154
# The Debian guests that test/guest boots. GUEST_SUITES names the releases; day01 is bullseye with the old Salt.
apt_install qemu-system-x86 qemu-utils ovmf mmdebstrap debian-archive-keyring e2fsprogs fdisk \
	mtools dosfstools grub-common grub-pc-bin grub-efi-amd64-bin busybox-static cpio kmod xz-utils socat openssh-client gpg gpg-agent

guest_digest() { find "$@" -type f -print0 | sort -z | xargs -0 sha256sum | sha256sum | cut -c1-10; }

for suite in ${GUEST_SUITES:-bookworm day01}; do
	release=${suite/day01/bullseye}
	(
		flock 9
		packages=guest-packages-$release-$(guest_digest test/guest/install-packages)
		disk=guest-$suite-$(guest_digest test/guest/{install-packages,common.sh,make-disk,initrd,root})
		cached "$packages" test/guest/install-packages "$release"
		if [ "$suite" = day01 ]; then
			# shellcheck source=/dev/null
			. scripts/deps/old-salt.sh
			digest=$(guest_digest test/guest/{install-packages,add-salt,day01} scripts/deps/old-salt.sh)
			cached "guest-packages-day01-$digest" test/guest/add-salt "$cache/$packages/root" "$cache/salt-2017.7.8/python"
			packages=guest-packages-day01-$digest
			disk+=-$digest
		fi
		cached "$disk" test/guest/make-disk "$cache/$packages/root"
		[ "$(readlink "$cache/guest-$suite")" = "$disk" ] || ln -sfn "$disk" "$cache/guest-$suite"
	) 9>"$cache/guest-$release.lock"
done
