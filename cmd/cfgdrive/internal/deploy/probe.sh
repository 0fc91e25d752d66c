# shellcheck shell=sh
# Tell how far this node's first boot has come, one fact to a line. It changes nothing.
exec 2>/dev/null
fact() { printf 'cfgdrive-%s %s\n' "$1" "$(tr '\n' ' ')"; }

instance=$(cat /var/lib/cloud/data/instance-id)
echo "$instance" | fact instance
id -u | fact uid
echo "$SUDO_USER" | fact sudo-user
fact drive </run/cfgdrive/drive-id
sha256sum /var/lib/cloud/instance/user-data.txt | cut -d ' ' -f 1 | fact user-data
# cloud-init's end is read first, so that the agent's status is never the older of the two.
fact result </run/cloud-init/result.json
/usr/local/bin/cfgdrive-agent status --json </dev/null | fact agent
# A reboot clears the result, so this instance's earlier failures come from the log.
# Scripts are told apart by name, since the agent's launcher fails with a plan that may since have been resumed.
FOLDER="/var/lib/cloud/instances/$instance" awk '
	index($0, ENVIRON["FOLDER"]) { ours = 1 }
	ours && /^Command: ..\/var\/lib\/cloud\/.*scripts\// && !/zzzz-cfgdrive/ { print "cfgdrive-fault a script failed: " $2 }
	ours && sub(/.*\.py\[WARNING\]: /, "") && /^(Running module .* failed|Boothooks script )/ && !/module scripts.(user|per.boot)/ {
		print "cfgdrive-fault " $0
	}' /var/log/cloud-init.log </dev/null
echo | fact end
