classes:
  - service.linux.system
  - system.salt.master
  - cluster.lab
parameters:
  linux:
    system:
      domain: ${_param:cluster_domain}
  jenkins:
    client:
      enabled: true
      master:
        host: ${_param:config_address}
        port: 8081
  maas:
    cluster:
      enabled: false
    region:
      enabled: false
