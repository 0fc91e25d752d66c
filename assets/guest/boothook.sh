# shellcheck shell=sh disable=SC2154
# Have cloud-init run the launcher after the user's own commands. Scripts run in the
# order of their names, and only once, so a later boot needs the per-boot folder.
scripts=/var/lib/cloud/instance/scripts
rm -f /var/lib/cloud/scripts/per-boot/zzzz-cfgdrive
[ ! -e /var/lib/cloud/instance/sem/config_scripts_user ] || scripts=/var/lib/cloud/scripts/per-boot
mkdir -p "$scripts" /run/cfgdrive
launcher >"$scripts/zzzz-cfgdrive"
chmod 700 "$scripts/zzzz-cfgdrive"
agent_unit >/run/cfgdrive/cfgdrive-agent.service
echo "$drive_id" >/run/cfgdrive/drive-id
# Until the launcher has run, a unit from an earlier boot must not start an earlier drive's plan.
: >/run/cfgdrive/hold
