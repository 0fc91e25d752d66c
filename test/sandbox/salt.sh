#!/bin/sh
# salt.sh VENV - inside a sandbox, set up real Salt with its pillar from real reclass.
set -eu
venv=$1
ln -sf "$venv/bin/salt-call" "$venv/bin/salt-key" /usr/local/sbin/
rm -f /usr/local/sbin/reclass
printf '#!%s\nfrom reclass.cli import main\nmain()\n' "$venv/bin/python" >/usr/local/sbin/reclass
chmod +x /usr/local/sbin/reclass
for daemon in salt-master salt-minion; do
	printf '[Service]\nExecStart=%s\n' "$venv/bin/$daemon" >/etc/systemd/system/$daemon.service
done
mkdir -p /etc/salt/master.d /etc/salt/minion.d
cat >/etc/salt/master <<'END'
interface: 127.0.0.1
worker_threads: 3
enable_gpu_grains: false
file_roots: {base: [/usr/share/salt-formulas/env]}
ext_pillar:
  - reclass: {storage_type: yaml_fs, inventory_base_uri: /srv/salt/reclass}
END
cat >/etc/salt/minion <<'END'
acceptance_wait_time: 1
enable_fqdns_grains: false
END
