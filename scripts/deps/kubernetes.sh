# shellcheck shell=bash
# The programs that the kubernetes example carries. Only `make e2e-full` needs them, so its test asks for them.
kubernetes_programs() {
	local dir=$1 mirror
	micromamba create -y -q -p "$dir/conda" -c conda-forge kubernetes-{server,node,client}=1.34
	cp -L "$dir"/conda/bin/{kube-apiserver,kube-controller-manager,kube-scheduler,kubectl,kubelet} "$dir"

	apt_install mmdebstrap debian-archive-keyring
	apt_update
	# shellcheck disable=SC2016 # apt expands it
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
	mmdebstrap --quiet --variant=extract --include=etcd-server trixie "$dir/trixie" "$mirror"
	mmdebstrap --quiet --variant=extract --include=containerd,runc bookworm "$dir/bookworm" "$mirror"
	cp "$dir"/trixie/usr/bin/etcd "$dir"/bookworm/usr/{bin/containerd,bin/containerd-shim-runc-v2,bin/ctr,sbin/runc} "$dir"
	rm -rf --one-file-system "$dir"/{conda,trixie,bookworm}
}
[ -z "${WITH_KUBERNETES:-}" ] || cached kubernetes-1.34 kubernetes_programs
