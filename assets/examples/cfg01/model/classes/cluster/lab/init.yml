parameters:
  _param:
    cluster_domain: lab.example
    config_address: 192.0.2.15
