# shellcheck shell=sh disable=SC2154
# Have cloud-init run the launcher after the user's own commands. Scripts run in the
# order of their names, and only once, so a later boot needs the per-boot folder.
scripts=/var/lib/cloud/instance/scripts
rm -f /var/lib/cloud/scripts/per-boot/zzzz-cfgdrive
[ ! -e /var/lib/cloud/instance/sem/config_scripts_user ] || scripts=/var/lib/cloud/scripts/per-boot
mkdir -p "$scripts" /run/cfgdrive
launcher >"$scripts/zzzz-cfgdrive"
chmod 700 "$scripts/zzzz-cfgdrive"
echo "$drive_id" >/run/cfgdrive/drive-id
# Until the launcher has run, a unit from an earlier boot must not start an earlier drive's plan.
: >/run/cfgdrive/hold

# put PRINTER FILE - leave a file alone that is right, so that a power cut cannot empty it.
put() {
	[ "$($1)" != "$(cat "$2" 2>/dev/null)" ] || return 0
	mkdir -p "${2%/*}"
	$1 >"$2"
}
put keep_instance /var/lib/cloud/instance/cfgdrive-keep-instance
put keep_instance_unit /etc/systemd/system/cloud-init-local.service.d/cfgdrive.conf
