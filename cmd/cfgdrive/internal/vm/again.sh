# shellcheck shell=sh
# again.sh MARK [ARGUMENT...] - run the plan of the drive in the archive on standard input. It runs in a guest, as root.
set -eu
mark=$1 agent=/usr/local/bin/cfgdrive-agent folder=/var/lib/cfgdrive/again record=/run/cfgdrive/again.pid
shift
[ -x $agent ] || { echo "it has no agent yet; a guest's first drive must have a plan" >&2 && exit 1; }

# One agent runs at a time, and an earlier one may be in a long wait.
systemctl stop cfgdrive-agent.service
if [ -s $record ] && kill "$(cat $record)" 2>/dev/null; then
	while [ -s $record ]; do sleep 1; done
fi

umask 077
mkdir -p $folder ${record%/*}
tar -x -m -C $folder
keys=
[ ! -e $folder/keys ] || keys=$(losetup --find --show --read-only $folder/keys)

# A plan that has failed is resumed, unless the drive has changed.
! $agent status >/dev/null 2>&1 || set -- --force "$@"
for port in /dev/ttyS0 /dev/ttyAMA0; do
	[ ! -c $port ] || printf '\n%s\n' "$mark" 2>/dev/null >$port || true
done
status=0
# shellcheck disable=SC2016 # That shell expands them.
sh -c 'echo $$ >"$0"; exec "$@"' $record $agent run --drive $folder/drive "$@" >/dev/null 2>$folder/errors || status=$?

# The connection may have gone by now, so nothing is printed until all is cleared away.
errors=$(tail -n 3 $folder/errors)
set +e
[ -z "$keys" ] || losetup --detach "$keys"
rm -rf $folder $record
echo "$errors" >&2
exit $status
