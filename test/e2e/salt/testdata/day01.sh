#!/bin/bash
# Makes, in the current folder, the inputs of a cfg01 drive: formulas as packages, a model with a secret, and its key.
set -euo pipefail
put() { install -D -m 644 /dev/stdin "$1"; }

# state FORMULA.STATE - the state notes that it ran, and then does what standard input says.
state() {
	{
		echo "note_$1: {file.append: [{name: /var/log/applied}, {text: 'ran $1.'}]}"
		cat
	} | put "src/${1%%.*}/usr/share/salt-formulas/env/${1//.//}/init.sls"
}
for name in linux.system.repo linux.network openssh salt reclass ntp; do state $name </dev/null; done

# Real models do both.
state linux.system <<'END'
unwanted: {pkg.purged: [{pkgs: [cloud-init, salt-formula-ntp]}]}
purge_repos: {cmd.run: [{name: rm /etc/apt/sources.list.d/*}]}
END
state linux <<'END'
not_utf8: {cmd.run: [{name: printf '\251'}]}
/root/decrypted: {file.managed: [{contents_pillar: "linux:password"}]}
END
state salt.master <<'END'
salt-formula-ntp: {pkg.installed: [{refresh: true}]}
/etc/salt/master.d/lab.conf: {file.managed: [{contents: "# changed"}]}
salt-master: {service.running: [{watch: [{file: /etc/salt/master.d/lab.conf}]}]}
END
# The minion restarts at once, and again when no job is running.
state salt.minion.ca <<'END'
/etc/salt/minion.d/ca.conf: {file.managed: [{contents: "# changed"}]}
salt-minion: {service.running: [{watch: [{file: /etc/salt/minion.d/ca.conf}]}]}
first_minion: {cmd.run: [{name: systemctl show -p MainPID salt-minion >>/var/log/minions}]}
salt_minion_service_restart:
  cmd.run:
    - name: while salt-call saltutil.running | grep -q fun:; do :; done; systemctl restart salt-minion
    - bg: true
    - order: last
END
state salt.minion <<'END'
second_minion: {cmd.run: [{name: systemctl show -p MainPID salt-minion >>/var/log/minions}]}
END
put src/linux/usr/share/salt-formulas/reclass/service/linux/system.yml <<'END'
parameters:
  linux:
    password: ${_param:password}
END

mkdir debs
for formula in src/*; do
	put "$formula/DEBIAN/control" <<END
Package: salt-formula-${formula#src/}
Version: 1
Architecture: all
Maintainer: cfgdrive tests <tests@lab.test>
Description: a formula for a test
END
	[ "$formula" = src/linux ] || echo 'Depends: salt-formula-linux' >>"$formula/DEBIAN/control"
	dpkg-deb --root-owner-group --build "$formula" debs >/dev/null
done

# gpg 1.4 knows no elliptic curves.
GNUPGHOME=$(mktemp -d)
export GNUPGHOME
trap 'gpgconf --kill all; rm -rf "$GNUPGHOME"' EXIT
gpg -q --batch --passphrase '' --quick-generate-key pillar@lab.test rsa2048 encr
gpg --armor --export-secret-keys >pillar.asc

put model/classes/lab.yml <<<'classes: [service.linux.system]'
put model/nodes/cfg01.lab.test.yml <<END
classes: [lab]
parameters:
  salt:
    master:
      enabled: true
  _param:
    password: |
$(printf 'pillar-s3cret' | gpg -q --armor --encrypt -r pillar@lab.test | sed 's/^/      /')
END

git init -q -b master work
git -C work -c user.name=test -c user.email=tests@lab.test commit -q --allow-empty -m first
git clone -q --mirror work pipelines

put user-data.yaml <<'END'
#cloud-config
manage_etc_hosts: localhost
END
put drive.yaml <<'END'
hostname: cfg01.lab.test
plan: cfg01
user-data: user-data.yaml
ip: 192.0.2.15/24
mac: "52:54:00:12:34:56"
model: model
formula-packages: debs
gpg-key: pillar.asc
mk-pipelines: pipelines
pipeline-library: pipelines
END
