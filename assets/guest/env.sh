# shellcheck shell=sh disable=SC2154
# Write the env file once for each drive, so that later edits on the node survive a reboot.
# An empty one replaces an earlier drive's, but not a file that came with the image.
# The agent keeps its own records in $state, of a drive that it took up without cloud-init.
stamp=/var/lib/cloud/instance/cfgdrive-env written=/var/lib/cloud/cfgdrive-env-written state=/var/lib/cfgdrive
if [ -n "$(env_base64)" ] || grep -sqxF "$env_path" $written $state/env-path; then
	if ! grep -sqxF "$drive_id" $stamp $state/env-drive || { [ ! -e "$env_path" ] && [ ! -e $state/env-drive ]; }; then
		mkdir -p "$(dirname "$env_path")"
		rm -f "$env_path.new" $state/env-drive /var/lib/cloud/instances/*/cfgdrive-env
		(umask 077 && env_base64 | base64 -d >"$env_path.new")
		cp --attributes-only --preserve=xattr "$env_path" "$env_path.new" 2>/dev/null || true # There may be none.
		chmod 600 "$env_path.new"
		echo "$env_path" >$written
		sync
		mv -f "$env_path.new" "$env_path"
	fi
	grep -sqxF "$drive_id" $stamp || echo "$drive_id" >$stamp
fi
