#cloud-config
manage_etc_hosts: localhost
timezone: Etc/UTC
# These commands run before the plan.
runcmd:
  - [touch, /var/log/user-data-ran]
