# shellcheck shell=bash disable=SC2154
# The cloud images that installers are built from. GUEST_IMAGES names them; see test/guest/image.go.
apt_install xorriso seabios zstd util-linux

for image in ${GUEST_IMAGES:-cloud}; do
	case $image in
	cloud) recipe=(bookworm gpt qcow2) ;;
	mbr) recipe=(bookworm mbr raw) ;;
	day01) recipe=(day01 mbr qcow2) ;;
	esac
	# shellcheck source=/dev/null
	GUEST_SUITES=${recipe[0]} . scripts/deps/guest.sh
	(
		flock 9
		unpacked=guest-kernel-$(guest_digest test/guest/unpack-kernel)
		[ -e "$cache/$unpacked/.complete" ] || apt_update
		cached "$unpacked" test/guest/unpack-kernel
		guest=$cache/guest-${recipe[0]}
		name=image-$image-$(guest_digest test/guest/{unpack-kernel,make-image})-$(readlink "$guest")
		cached "$name" test/guest/make-image "${recipe[@]:1}" "$(readlink "$guest/packages")" "$cache/$unpacked"
		[ "$(readlink "$cache/image-$image")" = "$name" ] || ln -sfn "$name" "$cache/image-$image"
	) 9>"$cache/image.lock"
done
