parameters:
  salt:
    master:
      enabled: true
      pillar:
        engine: reclass
        data_dir: /srv/salt/reclass
    minion:
      enabled: true
      master:
        host: ${_param:config_address}
