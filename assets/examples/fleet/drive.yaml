# One drive for each entry of `drives`. The keys above it are what they share.
layout: nocloud
cloud-user-name: ops
ssh-keys: ops.pub
interface: ens3
gateway: 192.0.2.1
dns-nameservers: [192.0.2.1]
env: {SITE: lab}
env-path: /etc/site.env
output: drives/

drives:
  - {hostname: web01.lab.example, ip: 192.0.2.21/24}
  - {hostname: web02.lab.example, ip: 192.0.2.22/24}
  - {hostname: db01.lab.example, ip: 192.0.2.31/24, env: {ROLE: db}}
