defaults:
  certificate: {ca: /pki/ca.crt, ca-key: /pki/ca.key}

steps:
  - name: salt style
    template:
      to: /etc/salt-style
      content: |
        {{ grains.id }} {{ grains.os_family }} {{ grains.oscodename }} {{ grains.roles }} {{ salt['grains.get']('fqdn_ip4')[0] }}
  - name: ansible style
    template:
      to: /etc/ansible-style
      content: |
        {{ ansible_service_mgr }} {{ ansible_default_ipv4.interface }} {{ ansible_default_ipv4.gateway }} {{ inventory_hostname_short }}

  - name: ca
    ca: {name: test, cert: /pki/ca.crt, key: /pki/ca.key}
  - name: server
    certificate: {name: server, hosts: ["{{ inventory_hostname }}", 127.0.0.1], cert: /pki/server.crt, key: /pki/server.key}
  - name: client
    certificate: {name: visitor, cert: /pki/client.crt, key: /pki/client.key}
  - name: tls
    daemon:
      name: tls
      command: [openssl, s_server, -www, -accept, "127.0.0.1:8443", -cert, /pki/server.crt, -key, /pki/server.key, -CAfile, /pki/ca.crt, -Verify, 1, -verify_return_error]
      health: {http: "https://127.0.0.1:8443/", contains: CN=visitor, ca: /pki/ca.crt, cert: /pki/client.crt, key: /pki/client.key}

  - name: arguments
    file: {path: /etc/echo.env, content: "MORE='from file'\n"}
  - name: echo
    daemon:
      name: echo
      user: nobody
      command:
        - sh
        - -c
        - printf '[%s]' "$(id -un)" "$SECRET" "$@" >/tmp/words; exec sleep infinity
        - sh
        - a b
        - $HOME ${HOME} %n
        - ;
        - ""
        - "\"'\\"
        - "two\nlines"
      env: {SECRET: "hunter2 \"$x\" `y` \\ 100%\n2"}
      env-file: /etc/echo.env
      args-from: MORE
      health: {command: [test, -s, /tmp/words]}

  - name: crash
    on-failure: warn
    daemon:
      name: crash
      command: [sh, -c, "echo no such flag; sleep 0.5; exit 1"]
      service: {RestartSec: 100ms, StartLimitInterval: 0}
      health: {tcp: "127.0.0.1:1"}
  - name: stop crashing
    service: {name: crash, state: stopped}
  - name: squatter
    on-failure: warn
    daemon:
      name: squatter
      command: ["false"]
      service: {RestartSec: 1h}
      health: {command: [sh, -c, "! systemctl is-active squatter"]}
