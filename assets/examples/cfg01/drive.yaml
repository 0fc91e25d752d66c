# The drive of a cfg01 node. Build it with `cfgdrive build drive.yaml`.
# Every key is also a flag: see `cfgdrive build --help`.
hostname: cfg01.lab.example   # also the minion id, and the node's name in the model
plan: cfg01
user-data: user-data.yaml

cloud-user-name: ops
ssh-keys: ops.pub

ip: 192.0.2.15/24
gateway: 192.0.2.1
interface: ens3               # on bare metal, prefer mac: "52:54:00:12:34:56"

env-file: site.env

# Each of these may be remote, such as git::https://git.example/model.git?ref=v3
model: model
mk-pipelines: mk-pipelines
pipeline-library: pipeline-library
# gpg-key: pillar.asc

# The formulas go on the drive, so first boot needs no mirror, and the model is checked against them.
# Those in debs/ are placeholders whose states change nothing. Replace them with yours, or name a repository:
#   formula-packages: apt::https://mirror.lab.example/salt-formulas/xenial xenial main
#   formula-key: archive-salt-formulas.key
formula-packages: debs
formulas: formulas            # only to check the model with, where no package is installed from the drive
