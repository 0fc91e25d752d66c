# The drives beside this spec were built from it by the release at commit 83b1c0b. Never rebuild them.
format-version: 1
hostname: node1.example
ip: 192.0.2.15/24
gateway: 192.0.2.1
interface: ens3
user-data: user-data
add: ["site:srv/site"]
