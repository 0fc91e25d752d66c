#!/bin/bash
# image.sh POSTGRESQL - inside a sandbox, make what a cfg01 boot draws on: formulas in a signed
# apt repository, two git repositories, and a disc with a model and the key to its secret.
set -euo pipefail
postgresql=$1/usr/lib/postgresql/15/bin
put() { install -D -m "${2:-644}" /dev/stdin "$1"; }

mkdir -p /etc/apt/{apt.conf.d,preferences.d,sources.list.d,trusted.gpg.d} /var/lib/{dpkg/{updates,info},apt/lists/partial} /var/cache/apt/archives/partial /var/log/apt
touch /var/lib/dpkg/status /opt/jenkins_in_docker /opt/postgresql_in_docker
echo 'postgres:x:2003:2003::/tmp:/bin/sh' >>/etc/passwd
echo 'postgres:x:2003:' >>/etc/group
ln -s /usr/lib/postgresql/15/bin/{pg_isready,psql} /usr/local/sbin/
echo '  - gpg: {}' >>/etc/salt/master

# The formulas. Each state notes that it ran; some do more.
states=/tmp/formula/usr/share/salt-formulas/env
for name in linux.system.repo linux.network linux.system linux openssh salt.master salt.minion.ca salt.minion salt reclass \
	docker.client.images docker.client jenkins.client postgresql.client maas.region; do
	put "$states/${name//.//}/init.sls" <<<"note_$name: {file.append: [{name: /tmp/applied}, {text: 'ran $name.'}]}"
done
cat >>$states/salt/master/init.sls <<'END'
{% if salt['file.file_exists']('/tmp/break-render') %}{{ pillar.lab.password.no_such_thing.at_all }}{% endif %}
master_config:
  cmd.run:
    - name: "echo {{ pillar.lab.password }}; test ! -e /tmp/break-state"
/tmp/decrypted: {file.managed: [{contents_pillar: "lab:password"}]}
END
# As in salt-formula-salt, the minion restarts only once no job is running.
put /tmp/formula/usr/share/salt-formulas/restart-later 755 <<'END'
#!/bin/sh
while pgrep -f 'salt-call .*state[.]apply' >/dev/null; do sleep 0.2; done
sleep 2
systemctl restart salt-minion
END
cat >>$states/salt/minion/ca/init.sls <<'END'
/etc/salt/minion.d/ca.conf: {file.managed: [{contents: "# changed"}]}
pid_before: {cmd.run: [{name: cp /run/standin/salt-minion.pid /tmp/pid-before}]}
salt_minion_service_restart:
  cmd.wait:
    - name: /usr/share/salt-formulas/restart-later
    - bg: true
    - order: last
    - watch: [{file: /etc/salt/minion.d/ca.conf}]
END
echo 'pid_after: {cmd.run: [{name: cp /run/standin/salt-minion.pid /tmp/pid-after}]}' >>$states/salt/minion/init.sls
# Like a stack in a swarm, the database comes up some time after the state that starts it.
put /tmp/formula/usr/share/salt-formulas/database 755 <<END
#!/bin/sh
$postgresql/initdb --no-sync -A trust -D /tmp/database
exec $postgresql/postgres -D /tmp/database -p 5544 -k /tmp
END
put /etc/systemd/system/database.service <<<'ExecStart=setpriv --reuid 2003 --regid 2003 --clear-groups /usr/share/salt-formulas/database'
echo 'database: {cmd.run: [{name: systemctl start database}]}' >>$states/docker/client/init.sls
echo "maasdb: {cmd.run: [{name: psql -h 127.0.0.1 -p 5544 -U postgres -c 'create database maasdb'}]}" >>$states/postgresql/client/init.sls
put /tmp/formula/usr/share/salt-formulas/reclass/service/docker-ce/client.yml <<<'parameters: {docker: {client: {enabled: true}}}'
put /tmp/formula/DEBIAN/control <<'END'
Package: salt-formula-lab
Version: 1
Architecture: all
Maintainer: cfgdrive tests <tests@lab.test>
Description: formulas for a test
END

export GNUPGHOME=/tmp/gnupg
mkdir -m 700 $GNUPGHOME
gpg -q --batch --passphrase '' --quick-generate-key signer@lab.test ed25519 sign
gpg -q --batch --passphrase '' --quick-generate-key pillar@lab.test future-default default
mkdir -p /srv/www/stable/salt-formulas/xenial/{pool,dists/xenial/main/binary-amd64}
cd /srv/www/stable/salt-formulas/xenial
dpkg-deb --build /tmp/formula pool >/dev/null
apt-ftparchive packages pool >dists/xenial/main/binary-amd64/Packages
apt-ftparchive --option=APT::FTPArchive::Release::{Codename=xenial,Components=main,Architectures=amd64} release dists/xenial >/tmp/Release
gpg -q --batch -u signer@lab.test --clearsign -o dists/xenial/InRelease /tmp/Release
gpg --armor --export signer@lab.test >archive-salt-formulas.key
mkdir /srv/www/update
ln -s ../stable /srv/www/update/

git init -q -b main /tmp/pipelines
git -C /tmp/pipelines -c user.name=test -c user.email=tests@lab.test commit -q --allow-empty -m first
git clone -q --bare /tmp/pipelines /srv/www/pipelines.git
git -C /srv/www/pipelines.git update-server-info
put /etc/systemd/system/www.service <<<'ExecStart=python3 -m http.server --bind 127.0.0.1 --directory /srv/www 8090'
systemctl start www

disc=/var/lib/standin/discs/sr0/mcp
gpg --armor --export-secret-keys pillar@lab.test | put $disc/gpg/salt_master_pillar.asc
put $disc/model/classes/lab.yml <<'END'
classes: [service.docker_ce.client]
parameters:
  _param: {database_port: 5544}
  docker: {swarm: {advertise_addr: null}}
  jenkins: {client: {enabled: true}}
  maas: {region: {enabled: true}}
  postgresql: {client: {server: {server01: {admin: {host: 127.0.0.1, port: "${_param:database_port}"}}}}}
END
put $disc/model/nodes/cfg01.lab.test.yml <<END
classes: [lab]
parameters:
  lab:
    password: |
$(printf 'pillar-s3cret' | gpg -q --armor --encrypt -r pillar@lab.test | sed 's/^/      /')
END
put /etc/cloud/master_environment_override <<'END'
SALT_MASTER_MINION_ID=cfg01.lab.test
SALT_MASTER_DEPLOY_IP=127.0.0.1
MCP_SALT_REPO_URL=http://127.0.0.1:8090/
WGET_OPTS="--tries=1 --quiet"
PIPELINES_FROM_ISO=false
MK_PIPELINES_URL=http://me:git-s3cret@127.0.0.1:8090/pipelines.git
PIPELINE_LIB_URL=/srv/www/pipelines.git
END
