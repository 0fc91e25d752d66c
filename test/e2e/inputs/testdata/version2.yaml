network:
  version: 2
  renderer: networkd
  ethernets:
    ens3: {match: {macaddress: "52:54:00:AB:00:01"}, set-name: ens3}
    ens4: {match: {macaddress: "52:54:00:ab:00:02"}, set-name: ens4}
  bonds:
    bond0:
      interfaces: [ens3, ens4]
      mtu: 1400
      parameters: {mode: active-backup, mii-monitor-interval: 100}
  vlans:
    bond0.30:
      id: 30
      link: bond0
      addresses: [192.0.2.10/24, "2001:db8::10/64"]
      gateway4: 192.0.2.1
      gateway6: "2001:db8::1"
      nameservers: {addresses: [192.0.2.53], search: [lab.example]}
      routes:
        - {to: 198.51.100.0/24, via: 192.0.2.2, metric: 50}
