#cloud-config
timezone: Etc/UTC
write_files:
  - path: /etc/motd
    content: |
      Seeded by cfgdrive.
