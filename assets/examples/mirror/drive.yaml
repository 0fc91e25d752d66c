# The drive of the offline Aptly node that stands beside cfg01.
hostname: apt01.lab.example
plan: mirror

cloud-user-name: ops
ssh-keys: ops.pub

ip: 192.0.2.16/24
gateway: 192.0.2.1
interface: ens3

env:
  SALT_MASTER_DEPLOY_IP: 192.0.2.15
  APTLY_MINION_ID: apt01.lab.example
