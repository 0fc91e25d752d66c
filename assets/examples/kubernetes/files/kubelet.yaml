apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  anonymous: {enabled: false}
  webhook: {enabled: true}
  x509: {clientCAFile: /etc/kubernetes/pki/cluster-ca.crt}
authorization: {mode: Webhook}
# Both of these ports would answer anyone.
readOnlyPort: 0
healthzPort: 0
rotateCertificates: true
cgroupDriver: systemd
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
failSwapOn: false
