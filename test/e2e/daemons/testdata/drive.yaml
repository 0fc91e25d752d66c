hostname: n1.lab.example
layout: nocloud
groups: [web]
ip: 192.0.2.15/24
gateway: 192.0.2.1
interface: ens3
plan: plan.yaml
