version: 1
config:
  - {type: physical, name: ens3, mac_address: "52:54:00:ab:00:01"}
  - {type: physical, name: ens4, mac_address: "52:54:00:ab:00:02"}
  - type: bond
    name: bond0
    mtu: 1400
    bond_interfaces: [ens3, ens4]
    params: {bond-mode: active-backup, bond-miimon: 100}
  - type: vlan
    name: bond0.30
    vlan_link: bond0
    vlan_id: 30
    subnets:
      - type: static
        address: 192.0.2.10/24
        dns_nameservers: [192.0.2.53]
        dns_search: [lab.example]
        routes:
          - {network: 0.0.0.0/0, gateway: 192.0.2.1}
          - {network: 198.51.100.0, netmask: 255.255.255.0, gateway: 192.0.2.2, metric: 50}
      - {type: static6, address: "2001:db8::10/64", gateway: "2001:db8::1"}
