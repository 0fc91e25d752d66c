format: 1
name: mirror
description: Bootstraps the offline Aptly mirror node of a Mirantis Cloud Platform.
env-file: /etc/cloud/mirror_environment_override
settings-file: /etc/cloud/mirror_environment
done-flag: /var/log/mcp/.bootstrap_done

variables:
  SALT_MASTER_DEPLOY_IP: {type: address, default: 10.1.0.14}
  APTLY_MINION_ID: apt01.deploy-name.local

steps:
  - name: forget master key
    file: {path: /etc/salt/pki/minion/minion_master.pub, state: absent}
  - name: minion config
    file: {path: /etc/salt/minion.d/minion.conf, from: /root/minion.conf, substitute: true, mode: "0644"}
  - name: restart minion
    service: {name: salt-minion, state: restarted}

  - name: list stacks
    run: {command: [docker, stack, ls], save: stacks, may-fail: true}
    timeout: 5m
  # An image that has lain for months has a swarm whose certificate has run out.
  - name: swarm
    when: stacks == '' or (stacks.startswith('NAME') and '\n' not in stacks)
    steps:
      - name: check swarm certificate
        when: not expires_within('/var/lib/docker/swarm/certificates/swarm-node.crt', '24h')
        fail:
          message: docker shows no stacks although its swarm certificate is valid; see `journalctl -u docker`
          resume-from: list stacks
      - name: stop docker
        service: {name: docker, state: stopped}
      - name: empty swarm
        file: {path: /var/lib/docker/swarm, state: empty}
      - name: restart docker
        service: {name: docker, state: restarted}
      - name: start swarm
        run: {command: [docker, swarm, init, --advertise-addr, 127.0.0.1], ok-if: already part of a swarm}
        retry: 2m
      - name: deploy docker stack
        run: {command: [docker, stack, deploy, --compose-file, /etc/docker/compose/docker/docker-compose.yml, docker], dir: /etc/docker/compose/docker}
        retry: 5m
      - name: deploy aptly stack
        run: {command: [docker, stack, deploy, --compose-file, /etc/docker/compose/aptly/docker-compose.yml, aptly], dir: /etc/docker/compose/aptly}
        retry: 5m
