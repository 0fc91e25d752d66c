# shellcheck shell=sh disable=SC2154
# Write the env file once for each drive, so that later edits on the node survive a reboot.
# An empty one replaces an earlier drive's, but not a file that came with the image.
stamp=/var/lib/cloud/instance/cfgdrive-env written=/var/lib/cloud/cfgdrive-env-written
if [ -n "$(env_base64)" ] || grep -sqxF "$env_path" $written; then
	if [ ! -e "$env_path" ] || [ "$(cat $stamp 2>/dev/null)" != "$drive_id" ]; then
		mkdir -p "$(dirname "$env_path")"
		rm -f "$env_path.new"
		(umask 077 && env_base64 | base64 -d >"$env_path.new")
		echo "$env_path" >$written
		sync
		mv -f "$env_path.new" "$env_path"
		echo "$drive_id" >$stamp
	fi
fi
