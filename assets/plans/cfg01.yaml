format: 1
name: cfg01
description: Bootstraps the Salt master node of a Mirantis Cloud Platform from its day01 image.
env-file: /etc/cloud/master_environment_override
settings-file: /etc/cloud/master_environment
done-flag: /var/log/mcp/.bootstrap_done
reclass-node: "{{ SALT_MASTER_MINION_ID }}"

variables:
  SALT_MASTER_DEPLOY_IP: {type: address, from: address, default: 172.16.164.15}
  SALT_MASTER_MINION_ID: {from: hostname, default: cfg01.deploy-name.local}
  http_proxy: {type: proxy}
  https_proxy: {type: proxy}
  no_proxy: ""
  MCP_VERSION: {type: word, default: stable}
  PIPELINES_FROM_ISO: true
  PIPELINE_REPO_URL: {type: git}
  MK_PIPELINES_URL:
    type: git
    default: "{{ PIPELINE_REPO_URL.rstrip('/') or 'https://gerrit.mcp.mirantis.com/mk' }}/mk-pipelines.git"
  PIPELINE_LIB_URL:
    type: git
    default: "{{ PIPELINE_REPO_URL.rstrip('/') or 'https://gerrit.mcp.mirantis.com/mcp-ci' }}/pipeline-library.git"
  MCP_SALT_REPO_URL: {type: url, default: "https://mirror.mirantis.com/"}
  MCP_SALT_REPO: "deb [arch=amd64] {{ MCP_SALT_REPO_URL.rstrip('/') }}/{{ MCP_VERSION }}/salt-formulas/xenial xenial main"
  MCP_SALT_REPO_UPDATES: "deb [arch=amd64] {{ MCP_SALT_REPO_URL.rstrip('/') }}/update/{{ MCP_VERSION }}/salt-formulas/xenial xenial main"
  ENABLE_MCP_SALT_REPO_UPDATES: true
  MCP_SALT_REPO_KEY:
    type: url
    default: "{{ MCP_SALT_REPO_URL.rstrip('/') }}/{{ MCP_VERSION }}/salt-formulas/xenial/archive-salt-formulas.key"
  MCP_SALT_REPO_KEY_SHA256: ""
  FORMULAS: {type: packages, default: salt-formula-*, may-be-empty: true} # Empty if the image has them.
  FORMULAS_PATH: /usr/share/salt-formulas
  RECLASS_ROOT: /srv/salt/reclass
  SALT_OPTS: -l info -t 30
  WGET_OPTS: ""
  CFG_BOOTSTRAP_DRIVE_URL: {type: url}
  CFG_BOOTSTRAP_DRIVE_SHA256: ""

drive:
  url: "{{ CFG_BOOTSTRAP_DRIVE_URL }}"
  sha256: "{{ CFG_BOOTSTRAP_DRIVE_SHA256 }}"
  wget-options: "{{ WGET_OPTS }}"
  holds: mcp/model
  only: [mcp]

defaults:
  salt: {options: "{{ SALT_OPTS }}"}

steps:
  - name: image markers
    set:
      jenkins_in_docker: "{{ exists('/opt/jenkins_in_docker') or exists('/var/log/mcp/.jenkins_in_docker') }}"
      postgresql_in_docker: "{{ exists('/opt/postgresql_in_docker') }}"

  # Until they are configured, these would answer DHCP with the image's settings.
  - name: stop maas rack
    service: {name: [maas-rackd, maas-dhcpd, maas-dhcpd6], state: stopped, enabled: false, if-present: true}
    on-failure: warn

  # A model holds passwords. The reclass formula gives its folder this mode too, but much later.
  - name: model
    copy: {from: "{{ drive }}/mcp/model", to: "{{ RECLASS_ROOT }}", mode: "0700", owner: "root:root"}
  - name: minion config
    file: {path: /etc/salt/minion.d/minion.conf, from: /root/minion.conf, substitute: true, mode: "0644"}
  - name: gpg key
    when: exists(drive ~ '/mcp/gpg/salt_master_pillar.asc')
    gpg: {import: "{{ drive }}/mcp/gpg/salt_master_pillar.asc", home: /etc/salt/gpgkeys}

  # States configure salt-api and PostgreSQL later, and fail if they still do not start.
  - name: start salt-api
    service: {name: salt-api, enabled: true, state: restarted, if-present: true}
    on-failure: warn
  - name: start salt
    service: {name: [salt-master, salt-minion], enabled: true, state: restarted}
  - name: start postgresql
    when: not postgresql_in_docker
    service: {name: postgresql, enabled: true, state: restarted, if-present: true}
    on-failure: warn

  - name: pipelines
    when: PIPELINES_FROM_ISO
    steps:
      - name: copy mk-pipelines
        copy: {from: "{{ drive }}/mcp/mk-pipelines", to: /home/repo/mk/mk-pipelines, owner: "git:www-data"}
      - name: copy pipeline-library
        copy: {from: "{{ drive }}/mcp/pipeline-library", to: /home/repo/mcp-ci/pipeline-library, owner: "git:www-data"}
    else:
      - name: clone mk-pipelines
        git: {url: "{{ MK_PIPELINES_URL }}", path: /home/repo/mk/mk-pipelines, mirror: true, owner: "git:www-data"}
      - name: clone pipeline-library
        git: {url: "{{ PIPELINE_LIB_URL }}", path: /home/repo/mcp-ci/pipeline-library, mirror: true, owner: "git:www-data"}

  - when: FORMULAS.strip() != ''
    steps:
      - when: exists(drive ~ '/mcp/formulas')
        steps:
          - name: copy packed formulas
            copy: {from: "{{ drive }}/mcp/formulas", to: /var/lib/mcp-formulas, mode: "0755", owner: "root:root"}
          - name: packed formula repository
            repository: &packed {name: mcp_formulas, lines: ["deb [trusted=yes] file:/var/lib/mcp-formulas ./"], update: own}
          - name: packed formulas
            packages: {names: "{{ FORMULAS }}", from: mcp_formulas, update: false}
        else:
          - name: formula repository
            repository:
              name: mcp_salt
              lines:
                - "{{ MCP_SALT_REPO }}"
                - "{{ MCP_SALT_REPO_UPDATES if ENABLE_MCP_SALT_REPO_UPDATES else '' }}"
              key:
                url: "{{ drive ~ '/mcp/formula-key' if exists(drive ~ '/mcp/formula-key') else MCP_SALT_REPO_KEY }}"
                sha256: "{{ MCP_SALT_REPO_KEY_SHA256 }}"
                wget-options: "{{ WGET_OPTS }}"
              trust: all # Models list this repository too, without signed-by.
          - name: formulas
            packages: {names: "{{ FORMULAS }}", update: false}
  - name: service classes
    link-each: {from: "{{ FORMULAS_PATH }}/reclass/service", into: "{{ RECLASS_ROOT }}/classes/service", rename: {"-": _}}

  # Salt has been starting meanwhile.
  - name: wait for salt
    salt-ready: {key: "{{ SALT_MASTER_MINION_ID }}", service: salt-minion, call: saltutil.refresh_pillar}
  - name: sync modules
    salt: {call: saltutil.sync_all}
  - name: check model
    run: [reclass, "--inventory-base-uri={{ RECLASS_ROOT }}", -n, "{{ SALT_MASTER_MINION_ID }}"]

  - name: state linux
    salt: [linux.system.repo, linux.network, linux.system, linux, openssh]
  # With linux:system:purge_repos that state empties sources.list.d, and salt.master installs formulas too.
  - name: keep packed formula repository
    when: exists('/var/lib/mcp-formulas')
    repository: *packed
  # The master must be up, and the CA made, before the minion asks for its certificates.
  - name: state salt.master
    salt: salt.master
  - name: wait for salt-master
    salt-ready: {}
  - name: state salt.minion.ca
    salt: salt.minion.ca
  - name: state salt.minion
    salt: salt.minion
  - name: wait for salt-minion
    wait: {command: [systemctl, is-active, salt-minion]}
  - name: state salt
    salt: salt
  - name: state reclass
    salt: reclass

  - name: read pillar
    pillar:
      kubernetes_master: {key: "kubernetes:master:enabled", type: boolean}
      kubernetes_images: {key: "kubernetes:pool:images", type: present}
      openldap_client: {key: "openldap:client:enabled", type: boolean}
      gerrit_client: {key: "gerrit:client:enabled", type: boolean}
      nginx_server: {key: "nginx:server:enabled", type: boolean}
      docker_swarm: {key: "docker:swarm:advertise_addr", type: present}
      docker_client: {key: "docker:client:enabled", type: boolean}
      jenkins_client: {key: "jenkins:client:enabled", type: boolean}
      jenkins_host: {key: "jenkins:client:master:host", default: localhost}
      jenkins_port: {key: "jenkins:client:master:port", default: 8081}
      jenkins_prefix: {key: "jenkins:client:master:url_prefix"}
      postgresql_server: {key: "postgresql:server:enabled", type: boolean}
      postgresql_host: {key: "postgresql:client:server:server01:admin:host", default: localhost}
      postgresql_port: {key: "postgresql:client:server:server01:admin:port", default: 5432}
      maas_cluster: {key: "maas:cluster:enabled", type: boolean}
      maas_region: {key: "maas:region:enabled", type: boolean}

  - name: stop apache2
    service: {name: apache2, state: stopped, enabled: false, if-present: true}
    on-failure: warn
  - name: disarm apache2
    when: exists('/etc/init.d/apache2')
    file: {path: /etc/init.d/apache2, mode: "0"}

  - name: containers
    when: kubernetes_master
    steps:
      - name: state etcd.server.service
        salt: etcd.server.service
      - name: state kubernetes.master.kube-addons
        salt: kubernetes.master.kube-addons
      - name: state kubernetes.pool.images
        when: kubernetes_images
        salt: kubernetes.pool.images
      - name: state kubernetes
        salt: {state: kubernetes, exclude: [kubernetes.master.setup, kubernetes.client]}
      - name: state kubernetes.master
        salt: kubernetes.master
      - name: state nginx.server for kubernetes
        salt: nginx.server
      - name: state openldap.client
        when: openldap_client
        salt: openldap.client
      - name: state gerrit.client
        when: gerrit_client
        salt: gerrit.client
    else:
      - name: state nginx.server
        when: nginx_server
        salt: nginx.server
      - name: swarm
        when: jenkins_in_docker or postgresql_in_docker
        steps:
          - name: state docker.swarm
            when: docker_swarm
            salt: docker.swarm
          - name: state docker.client.images
            when: docker_client
            salt: docker.client.images
          - name: state docker.client
            when: docker_client
            salt: docker.client
      - name: remove postgresql stack
        when: jenkins_in_docker and not postgresql_in_docker
        run: [docker, stack, rm, postgresql]
        on-failure: warn

  - name: jenkins
    steps:
      - name: find jenkins
        set:
          jenkins_on_host: "{{ not jenkins_in_docker and has_unit('jenkins') }}"
          jenkins_home: "{{ '/srv/volumes/jenkins' if jenkins_in_docker else '/var/lib/jenkins' }}"
      - name: start jenkins
        when: jenkins_on_host
        service: {name: jenkins, enabled: true, state: started}
      - name: wait for jenkins
        when: jenkins_client or jenkins_on_host
        wait:
          http: "{{ '' if '://' in jenkins_host else 'http://' }}{{ jenkins_host }}:{{ jenkins_port }}{{ jenkins_prefix }}"
          status: [200, 401, 403] # One that demands a login is up too.
        timeout: 20m
      - name: state jenkins.client
        when: jenkins_client
        salt: jenkins.client
      - name: stop jenkins
        when: jenkins_on_host
        service: {name: jenkins, state: stopped}
      - name: jenkins address
        when: not jenkins_in_docker and exists('/var/lib/jenkins/jenkins.model.JenkinsLocationConfiguration.xml')
        replace:
          path: /var/lib/jenkins/jenkins.model.JenkinsLocationConfiguration.xml
          old: 10.167.4.15
          new: "{{ SALT_MASTER_DEPLOY_IP }}"
          whole: true
      - name: jenkins known hosts
        when: exists(jenkins_home)
        known-hosts: {host: "{{ SALT_MASTER_MINION_ID.split('.')[0] }}", path: "{{ jenkins_home }}/.ssh/known_hosts"}
        on-failure: warn

  - name: postgresql
    when: postgresql_in_docker and (maas_cluster or maas_region)
    steps:
      - name: disable host postgresql
        service: {name: postgresql, enabled: false, if-present: true}
      - name: wait for postgresql
        wait: {command: [pg_isready, -h, "{{ postgresql_host }}", -p, "{{ postgresql_port }}"]}
        timeout: 20m
      - name: state postgresql.client
        salt: postgresql.client
    else:
      - name: postgresql twice
        when: postgresql_server and postgresql_in_docker
        warn: this image runs PostgreSQL in docker, and the model enables postgresql:server on the host as well
      - name: state postgresql.server
        when: postgresql_server
        salt: postgresql.server

  - name: maas
    steps:
      - name: state maas.cluster
        when: maas_cluster
        salt: maas.cluster
      - name: state maas.region
        when: maas_region
        salt: maas.region
      # With apache2 off, only the region controller's own port answers.
      - name: maas login port
        when: maas_cluster and exists('/var/lib/maas/.maas_login.sh')
        replace: {path: /var/lib/maas/.maas_login.sh, pattern: '\bAPI_SERVER=.*', new: "API_SERVER=localhost:5240"}
      # After maas.region, which makes the API key.
      - name: maas settings
        when: maas_cluster
        maas:
          login: /var/lib/maas/.maas_login.sh
          repository: main_archive
          settings: [disabled_pockets=backports, disabled_components=multiverse, arches=amd64]
          clear-notifications: true

  - name: stop services
    service: {name: [salt-api, salt-master, salt-minion, maas-rackd, maas-regiond, postgresql], state: stopped, if-present: true}
    on-failure: warn
  # The marker goes last and leaves a record, so that no second run takes the other branch.
  - when: jenkins_in_docker
    steps:
      - name: record jenkins marker
        file: {path: /var/log/mcp/.jenkins_in_docker}
      - name: remove jenkins marker
        file: {path: /opt/jenkins_in_docker, state: absent}
  - name: reboot
    reboot: true
