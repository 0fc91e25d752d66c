# A Kubernetes cluster that needs no network to come up: each drive carries its own programs.
# Put those named below into bin/, set the addresses, and run: cfgdrive build drive.yaml
# To try it on this machine: cfgdrive run drive.yaml --image cloud.qcow2
#
# init made secrets/ for this cluster alone. Keep it: a node that joins later needs the same.
plan: plan.yaml
env-file: secrets/join.env
gateway: 192.0.2.1
interface: ens3
output: drives/
cloud-user-name: ops
ssh-keys: ops.pub

# A drive's groups are its roles: control-plane and workers. To spread the control plane over
# machines, use etcd, apiserver, controller-manager and scheduler in place of control-plane.
drives:
  - hostname: control1.k8s.example
    ip: 192.0.2.10/24
    groups: [control-plane]
    add:
      - files:files
      - bin/etcd:bin/etcd # from an etcd release, 3.5 or later
      - bin/kube-apiserver:bin/kube-apiserver # these four from a Kubernetes release
      - bin/kube-controller-manager:bin/kube-controller-manager
      - bin/kube-scheduler:bin/kube-scheduler
      - bin/kubectl:bin/kubectl
      - secrets/cluster-ca.crt:secrets/cluster-ca.crt
      - secrets/cluster-ca.key:secrets/cluster-ca.key
      - secrets/etcd-ca.crt:secrets/etcd-ca.crt
      - secrets/etcd-ca.key:secrets/etcd-ca.key
      - secrets/service-account.key:secrets/service-account.key

  - hostname: worker1.k8s.example
    ip: 192.0.2.21/24
    groups: [workers]
    # A worker gets the token and the CA's certificate, and no key.
    add: &worker
      - files:files
      - bin/kubelet:bin/kubelet # from the same Kubernetes release
      - bin/containerd:bin/containerd # these three from a containerd release
      - bin/containerd-shim-runc-v2:bin/containerd-shim-runc-v2
      - bin/ctr:bin/ctr
      - bin/runc:bin/runc # from a runc release
      - secrets/cluster-ca.crt:secrets/cluster-ca.crt

  - hostname: worker2.k8s.example
    ip: 192.0.2.22/24
    groups: [workers]
    add: *worker
