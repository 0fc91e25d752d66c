# A seed for any cloud image. It has no plan, so no agent; the network is DHCP.
hostname: vm01.lab.example
layout: nocloud
user-data: user-data.yaml
cloud-user-name: ops
ssh-keys: ops.pub
