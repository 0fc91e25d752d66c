# shellcheck shell=bash
# What a check script starts with. $BOOTS counts this disk's boots, from 1.

export PAGER=cat

# fact NAME COMMAND... - report the command's output, errors included, for Result.Fact.
fact() {
	printf '<<<%s\n' "$1"
	"${@:2}" >/run/fact 2>&1 # On the port itself, a program would use colours and a pager.
	cat /run/fact
	printf '\n>>>%s\n' "$1"
}

# await_boot N - before the Nth boot, leave the guest running so that it can reboot.
await_boot() { [ "$BOOTS" -ge "$1" ] || exit 75; }

# datasource - the class of datasource that cloud-init used. With no usable drive it still reports success.
datasource() { sed -n 's/.*"datasource": "\([A-Za-z]*\).*/\1/p' /run/cloud-init/result.json; }

