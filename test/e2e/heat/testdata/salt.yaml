heat_template_version: 2016-10-14
description: A Salt master, and minions that are told its address.

parameters:
  minions: {type: number, default: 1}

resources:
  master_port:
    type: OS::Neutron::Port
    properties: {network: lab}

  master:
    type: OS::Nova::Server
    properties:
      name: salt_master
      networks: [{port: {get_resource: master_port}}]
      user_data_format: RAW
      user_data: |
        #!/bin/sh -e
        echo '{auto_accept: true, worker_threads: 3}' >/etc/salt/master.d/master.conf
        systemctl start salt-master
        until salt --timeout 60 minion-0 test.ping --out txt | grep True; do sleep 10; done
        echo "accepted: $(ls /etc/salt/pki/master/minions)"

  pool:
    type: OS::Heat::ResourceGroup
    properties:
      count: {get_param: minions}
      resource_def:
        type: OS::Nova::Server
        properties:
          name: minion_%index%
          user_data_format: RAW
          user_data:
            str_replace:
              params:
                MASTER: {get_attr: [master_port, fixed_ips, 0, ip_address]}
              template: |
                #!/bin/sh -e
                printf 'id: %s\nmaster: MASTER\n' "$(hostname)" >/etc/salt/minion.d/minion.conf
                until bash -c ': </dev/tcp/MASTER/4506' 2>/dev/null; do sleep 5; done
                systemctl start salt-minion
                until [ -s /etc/salt/pki/minion/minion_master.pub ]; do sleep 5; done
                echo "has the key of MASTER"
