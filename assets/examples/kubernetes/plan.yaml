format: 1
name: kubernetes
description: Starts the parts of a Kubernetes cluster that this drive's groups name.

variables:
  NODE_ADDRESS: {type: address, from: address, required: true}
  KUBE_JOIN_TOKEN: {required: true, secret: true}
  KUBE_API_HOST: {type: address, description: A load balancer before the API servers. By default the first is used.}
  KUBE_SERVICE_NETWORK: 10.96.0.0/12
  KUBE_DOMAIN: cluster.local
  KUBE_LOG_LEVEL: {type: integer, default: 0}

defaults:
  certificate:
    ca: "{{ drive }}/secrets/cluster-ca.crt"
    ca-key: "{{ drive }}/secrets/cluster-ca.key"
  kubeconfig: {ca: "{{ drive }}/secrets/cluster-ca.crt"}

steps:
  - name: roles
    set:
      pki: /etc/kubernetes/pki
      roles: "{{ group_names + (['etcd', 'apiserver', 'controller-manager', 'scheduler'] if 'control-plane' in group_names else []) }}"
      etcd_hosts: "{{ groups.get('control-plane', []) | union(groups.get('etcd', [])) }}"
      api_hosts: "{{ groups.get('control-plane', []) | union(groups.get('apiserver', [])) }}"
  - name: a role for this node
    when: not roles | intersect(['etcd', 'apiserver', 'controller-manager', 'scheduler', 'workers'])
    fail: "{{ inventory_hostname }} is in none of the groups control-plane, etcd, apiserver, controller-manager, scheduler and workers"
  - name: a node for each role
    when: "'control-plane' not in groups and ['etcd', 'apiserver', 'controller-manager', 'scheduler'] is not subset(groups)"
    fail: the spec needs a drive in the group control-plane, or one in each of etcd, apiserver, controller-manager and scheduler
  - name: a well-formed token
    when: KUBE_JOIN_TOKEN is not match('[a-z0-9]{6}[.][a-z0-9]{16}$')
    fail: KUBE_JOIN_TOKEN must be 6 lower-case letters or digits, a dot, and 16 more
  - name: addresses
    set:
      here: "{{ NODE_ADDRESS | ipwrap }}"
      api: "https://{{ (KUBE_API_HOST or hostvars[api_hosts[0]].ansible_host) | ipwrap }}:6443"
      etcd_addresses: "{{ etcd_hosts | map('extract', hostvars, 'ansible_host') | ipwrap }}"
  - name: private folder
    file: {path: /etc/kubernetes, state: directory, mode: "0700"}
  - name: key folder
    file: {path: "{{ pki }}", state: directory, mode: "0700"}
  - name: cluster ca
    when: roles | intersect(['apiserver', 'controller-manager', 'scheduler', 'workers']) != []
    copy: {from: "{{ drive }}/secrets/cluster-ca.crt", to: "{{ pki }}/", mode: "0600"}
  - name: etcd ca
    when: "'etcd' in roles or 'apiserver' in roles"
    copy: {from: "{{ drive }}/secrets/etcd-ca.crt", to: "{{ pki }}/", mode: "0600"}
  - name: service account key
    when: "'apiserver' in roles or 'controller-manager' in roles"
    copy: {from: "{{ drive }}/secrets/service-account.key", to: "{{ pki }}/", mode: "0600"}

  - name: etcd
    when: "'etcd' in roles"
    steps:
      - name: install etcd
        copy: {from: "{{ drive }}/bin/etcd", to: /usr/local/bin/, mode: "0755"}
      - name: etcd certificate
        certificate:
          name: "{{ inventory_hostname }}"
          hosts: ["{{ NODE_ADDRESS }}"]
          usage: both
          cert: "{{ pki }}/etcd.crt"
          key: "{{ pki }}/etcd.key"
          ca: "{{ drive }}/secrets/etcd-ca.crt"
          ca-key: "{{ drive }}/secrets/etcd-ca.key"
      - name: etcd is healthy
        timeout: 30m # A member waits for the others to boot.
        daemon:
          name: etcd
          command:
            - /usr/local/bin/etcd
            - --name={{ inventory_hostname }}
            - --data-dir=/var/lib/etcd
            - --listen-client-urls=https://{{ here }}:2379
            - --advertise-client-urls=https://{{ here }}:2379
            - --listen-peer-urls=https://{{ here }}:2380
            - --initial-advertise-peer-urls=https://{{ here }}:2380
            - --initial-cluster={% for name, address in etcd_hosts | zip(etcd_addresses) %}{{ ',' if not loop.first }}{{ name }}=https://{{ address }}:2380{% endfor %}
            - --client-cert-auth
            - --trusted-ca-file={{ pki }}/etcd-ca.crt
            - --cert-file={{ pki }}/etcd.crt
            - --key-file={{ pki }}/etcd.key
            - --peer-client-cert-auth
            - --peer-trusted-ca-file={{ pki }}/etcd-ca.crt
            - --peer-cert-file={{ pki }}/etcd.crt
            - --peer-key-file={{ pki }}/etcd.key
          service: {UMask: "0077"}
          health:
            http: https://{{ here }}:2379/health
            contains: '"health":"true"'
            ca: "{{ pki }}/etcd-ca.crt"
            cert: "{{ pki }}/etcd.crt"
            key: "{{ pki }}/etcd.key"

  - name: api server
    when: "'apiserver' in roles"
    steps:
      - name: install kube-apiserver
        copy: {from: "{{ drive }}/bin/kube-apiserver", to: /usr/local/bin/, mode: "0755"}
      - name: install kubectl
        copy: {from: "{{ drive }}/bin/kubectl", to: /usr/local/bin/, mode: "0755"}
      - name: api server certificate
        certificate:
          name: kube-apiserver
          hosts:
            - "{{ [inventory_hostname, NODE_ADDRESS, KUBE_API_HOST or NODE_ADDRESS, KUBE_SERVICE_NETWORK | nthhost(1)] }}"
            - localhost
            - 127.0.0.1
            - kubernetes
            - kubernetes.default
            - kubernetes.default.svc
            - kubernetes.default.svc.{{ KUBE_DOMAIN }}
          cert: "{{ pki }}/apiserver.crt"
          key: "{{ pki }}/apiserver.key"
      - name: api server's certificate for etcd
        certificate:
          name: kube-apiserver
          cert: "{{ pki }}/apiserver-etcd.crt"
          key: "{{ pki }}/apiserver-etcd.key"
          ca: "{{ drive }}/secrets/etcd-ca.crt"
          ca-key: "{{ drive }}/secrets/etcd-ca.key"
      - name: api server's certificate for kubelets
        certificate: {name: kube-apiserver, groups: "system:masters", cert: "{{ pki }}/apiserver-kubelet.crt", key: "{{ pki }}/apiserver-kubelet.key"}
      - name: admin certificate
        certificate: {name: admin, groups: "system:masters", cert: "{{ pki }}/admin.crt", key: "{{ pki }}/admin.key"}
      - name: admin kubeconfig
        kubeconfig: {path: /etc/kubernetes/admin.conf, server: "https://{{ here }}:6443", cert: "{{ pki }}/admin.crt", key: "{{ pki }}/admin.key"}
      - name: etcd answers the api server
        timeout: 30m
        wait:
          http: https://{{ etcd_addresses[0] }}:2379/health
          contains: '"health":"true"'
          ca: "{{ pki }}/etcd-ca.crt"
          cert: "{{ pki }}/apiserver-etcd.crt"
          key: "{{ pki }}/apiserver-etcd.key"
      - name: api server is ready
        daemon:
          name: kube-apiserver
          after: etcd
          command:
            - /usr/local/bin/kube-apiserver
            - --advertise-address={{ NODE_ADDRESS }}
            - --anonymous-auth=false
            - --profiling=false
            - --authorization-mode=Node,RBAC
            - --enable-admission-plugins=NodeRestriction
            - --enable-bootstrap-token-auth
            - --allow-privileged
            - --client-ca-file={{ pki }}/cluster-ca.crt
            - --tls-cert-file={{ pki }}/apiserver.crt
            - --tls-private-key-file={{ pki }}/apiserver.key
            - --etcd-servers=https://{{ etcd_addresses | join(':2379,https://') }}:2379
            - --etcd-cafile={{ pki }}/etcd-ca.crt
            - --etcd-certfile={{ pki }}/apiserver-etcd.crt
            - --etcd-keyfile={{ pki }}/apiserver-etcd.key
            - --kubelet-client-certificate={{ pki }}/apiserver-kubelet.crt
            - --kubelet-client-key={{ pki }}/apiserver-kubelet.key
            - --kubelet-preferred-address-types=InternalIP
            - --service-cluster-ip-range={{ KUBE_SERVICE_NETWORK }}
            - --service-account-issuer=https://kubernetes.default.svc.{{ KUBE_DOMAIN }}
            - --service-account-key-file={{ pki }}/service-account.key
            - --service-account-signing-key-file={{ pki }}/service-account.key
            - --v={{ KUBE_LOG_LEVEL }}
          health:
            http: https://{{ here }}:6443/readyz
            contains: ok
            ca: "{{ pki }}/cluster-ca.crt"
            cert: "{{ pki }}/admin.crt"
            key: "{{ pki }}/admin.key"
      - name: join rules
        template: {from: "{{ drive }}/files/join.yaml.j2", to: /etc/kubernetes/join.yaml}
      - name: let workers join
        retry: 5m
        run: [/usr/local/bin/kubectl, --kubeconfig=/etc/kubernetes/admin.conf, --cache-dir=/etc/kubernetes/cache, apply, --server-side, --validate=false, --filename=/etc/kubernetes/join.yaml]

  # These two listen on no port. Each is healthy once its leader's lease is held.
  - name: controller manager
    when: "'controller-manager' in roles"
    steps:
      - name: install kube-controller-manager
        copy: {from: "{{ drive }}/bin/kube-controller-manager", to: /usr/local/bin/, mode: "0755"}
      - name: key for signing kubelets' certificates
        copy: {from: "{{ drive }}/secrets/cluster-ca.key", to: "{{ pki }}/", mode: "0600"}
      - name: controller manager certificate
        certificate: {name: "system:kube-controller-manager", cert: "{{ pki }}/controller-manager.crt", key: "{{ pki }}/controller-manager.key"}
      - name: controller manager kubeconfig
        kubeconfig: {path: /etc/kubernetes/controller-manager.conf, server: "{{ api }}", cert: "{{ pki }}/controller-manager.crt", key: "{{ pki }}/controller-manager.key"}
      - name: controller manager holds its lease
        timeout: 30m
        daemon:
          name: kube-controller-manager
          after: kube-apiserver
          command:
            - /usr/local/bin/kube-controller-manager
            - --kubeconfig=/etc/kubernetes/controller-manager.conf
            - --secure-port=0
            - --use-service-account-credentials
            - --root-ca-file={{ pki }}/cluster-ca.crt
            - --cluster-signing-cert-file={{ pki }}/cluster-ca.crt
            - --cluster-signing-key-file={{ pki }}/cluster-ca.key
            - --service-account-private-key-file={{ pki }}/service-account.key
            - --v={{ KUBE_LOG_LEVEL }}
          health:
            http: "{{ api }}/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-controller-manager"
            contains: '"holderIdentity"'
            ca: "{{ pki }}/cluster-ca.crt"
            cert: "{{ pki }}/controller-manager.crt"
            key: "{{ pki }}/controller-manager.key"

  - name: scheduler
    when: "'scheduler' in roles"
    steps:
      - name: install kube-scheduler
        copy: {from: "{{ drive }}/bin/kube-scheduler", to: /usr/local/bin/, mode: "0755"}
      - name: scheduler certificate
        certificate: {name: "system:kube-scheduler", cert: "{{ pki }}/scheduler.crt", key: "{{ pki }}/scheduler.key"}
      - name: scheduler kubeconfig
        kubeconfig: {path: /etc/kubernetes/scheduler.conf, server: "{{ api }}", cert: "{{ pki }}/scheduler.crt", key: "{{ pki }}/scheduler.key"}
      - name: scheduler holds its lease
        timeout: 30m
        daemon:
          name: kube-scheduler
          after: kube-apiserver
          command: [/usr/local/bin/kube-scheduler, --kubeconfig=/etc/kubernetes/scheduler.conf, --secure-port=0, "--v={{ KUBE_LOG_LEVEL }}"]
          health:
            http: "{{ api }}/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-scheduler"
            contains: '"holderIdentity"'
            ca: "{{ pki }}/cluster-ca.crt"
            cert: "{{ pki }}/scheduler.crt"
            key: "{{ pki }}/scheduler.key"

  - name: worker
    when: "'workers' in roles"
    steps:
      - name: install containerd
        copy: {from: "{{ drive }}/bin/containerd", to: /usr/local/bin/, mode: "0755"}
      - name: install its shim
        copy: {from: "{{ drive }}/bin/containerd-shim-runc-v2", to: /usr/local/bin/, mode: "0755"}
      - name: install ctr
        copy: {from: "{{ drive }}/bin/ctr", to: /usr/local/bin/, mode: "0755"}
      - name: install runc
        copy: {from: "{{ drive }}/bin/runc", to: /usr/local/bin/, mode: "0755"}
      - name: install kubelet
        copy: {from: "{{ drive }}/bin/kubelet", to: /usr/local/bin/, mode: "0755"}
      - name: containerd settings
        copy: {from: "{{ drive }}/files/containerd.toml", to: /etc/kubernetes/, mode: "0600"}
      - name: containerd answers
        daemon:
          name: containerd
          command: [/usr/local/bin/containerd, --config=/etc/kubernetes/containerd.toml]
          service: {Delegate: "yes", KillMode: process, OOMScoreAdjust: -999, TasksMax: infinity, ExecStartPre: -/sbin/modprobe overlay}
          health: {command: [/usr/local/bin/ctr, version], contains: "Server:"}
      - name: kubelet settings
        copy: {from: "{{ drive }}/files/kubelet.yaml", to: /etc/kubernetes/, mode: "0600"}
      - name: kubelet settings for this cluster
        patch:
          path: /etc/kubernetes/kubelet.yaml
          operations:
            - {op: add, path: /address, value: "{{ NODE_ADDRESS }}"}
            - {op: add, path: /clusterDomain, value: "{{ KUBE_DOMAIN }}"}
            - {op: add, path: /clusterDNS, value: ["{{ KUBE_SERVICE_NETWORK | nthhost(10) }}"]}
      - name: kubelet environment
        template: {from: "{{ drive }}/files/kubelet.env.j2", to: /etc/kubernetes/kubelet.env}
      - name: kubeconfig for joining
        kubeconfig: {path: /etc/kubernetes/join.conf, server: "{{ api }}", token: "{{ KUBE_JOIN_TOKEN }}"}
      - name: kubelet folder
        file: {path: /var/lib/kubelet, state: directory, mode: "0700"}
      - name: kubelet is registered
        timeout: 30m # It waits for the control plane to boot.
        daemon:
          name: kubelet
          after: containerd
          command:
            - /usr/local/bin/kubelet
            - --config=/etc/kubernetes/kubelet.yaml
            - --bootstrap-kubeconfig=/etc/kubernetes/join.conf
            - --kubeconfig=/etc/kubernetes/kubelet.conf
          env-file: /etc/kubernetes/kubelet.env
          args-from: [KUBELET_IDENTITY, KUBELET_LABELS, KUBELET_LOGGING]
          health:
            http: "{{ api }}/api/v1/nodes/{{ inventory_hostname | lower }}"
            ca: "{{ pki }}/cluster-ca.crt"
            cert: /var/lib/kubelet/pki/kubelet-client-current.pem
            key: /var/lib/kubelet/pki/kubelet-client-current.pem
