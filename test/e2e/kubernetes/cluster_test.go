//go:build e2e && full

// Package kubernetes boots the kubernetes example with real etcd, Kubernetes and containerd, on two guests that share a wire.
package kubernetes

import (
	"cmp"
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// example runs init, and supplies the programs as a user would.
func example(t *testing.T) (dir string) {
	dir = t.TempDir()
	testkit.Run(t, testkit.Root(), "env", "WITH_KUBERNETES=1", "scripts/e2e-deps", "kubernetes")
	testkit.Cfgdrive(t, dir, "init", "kubernetes")
	testkit.Run(t, dir, "cp", "-rT", testkit.Cache("kubernetes-1.34"), "bin")
	return dir
}

// node is one guest: its drive, what to run in it, the steps that must have passed, and what else to assert.
type node struct {
	hostname, check string
	steps           []string
	assert          func(*testing.T, guest.Result)
}

const everyNode = `
kubectl() { /usr/local/bin/kubectl --kubeconfig /etc/kubernetes/admin.conf --cache-dir /root/cache "$@"; }
status() { curl -sk -o /dev/null -w '%{http_code}' --max-time 120 "$@"; }
answers() { ping -c1 -w30 "$1" >/dev/null; }
fact status cfgdrive-agent status
cfgdrive-agent status >/dev/null || { journalctl -n 100 --no-pager; tail -n 60 /var/log/cfgdrive-agent.log; exit 1; }
fact junit cfgdrive-agent status --junit
fact readable find /etc/kubernetes /var/lib/etcd /var/lib/kubelet /var/lib/cfgdrive -ignore_readdir_race ! -type l \( -perm -o=r -print -o ! -perm -o=x -prune \) 2>/dev/null
fact open-files find /etc/kubernetes -type f -perm /go=rwx ! -path '*/cache/*'
fact ports sh -c "ss -Hltnp | grep -v -e sshd -e containerd | awk '{ print \$4 }' | sed 's/.*://' | sort -n | xargs"
fact log cat /var/log/cfgdrive-agent.log
`

func bootPair(t *testing.T, dir string, nodes [2]node) {
	testkit.Cfgdrive(t, dir, "build", "drive.yaml")
	_, token, _ := strings.Cut(strings.TrimSpace(testkit.ReadFile(t, dir, "secrets/join.env")), ".")
	sockets, err := os.MkdirTemp("", "wire") // A socket's path must be short.
	testkit.Must(t, err)
	defer os.RemoveAll(sockets)
	var both sync.WaitGroup
	for i, n := range nodes {
		both.Go(func() {
			t.Run(n.hostname, func(t *testing.T) {
				got := guest.Run(t, guest.Boot{
					Drives: []guest.Drive{{Path: filepath.Join(dir, "drives", n.hostname+"-config.iso"), Disk: true}},
					NICs: []guest.NIC{{
						MAC:  "52:54:00:00:00:0" + "12"[i:i+1],
						Wire: [2]string{filepath.Join(sockets, nodes[i].hostname), filepath.Join(sockets, nodes[1-i].hostname)},
					}},
					Check: "mkdir -pm700 /var/lib/etcd /var/lib/kubelet" + everyNode + n.check, MemoryMiB: 2048, Timeout: 40 * time.Minute,
				})
				t.Log(got.Fact(t, "status"))
				wantPassed(t, got.Fact(t, "junit"), n.steps)
				got.Want(t, "readable", "")
				got.Want(t, "open-files", "")
				if strings.Contains(got.Console+got.Output, token) {
					t.Error("the join token is on the console or in the log")
				}
				n.assert(t, got)
			})
		})
	}
	both.Wait()
}

func wantPassed(t *testing.T, report string, steps []string) {
	t.Helper()
	var suite struct {
		Cases []struct {
			Name    string    `xml:"name,attr"`
			Failure *struct{} `xml:"failure"`
			Skipped *struct{} `xml:"skipped"`
		} `xml:"testcase"`
	}
	testkit.Must(t, xml.Unmarshal([]byte(report), &suite))
	var passed []string
	for _, test := range suite.Cases {
		if cmp.Or(test.Failure, test.Skipped) == nil && slices.Contains(healthChecks, test.Name) {
			passed = append(passed, test.Name)
		}
	}
	if !slices.Equal(passed, steps) {
		t.Errorf("the report shows %q as passed, want %q", passed, steps)
	}
}

const (
	etcd       = "etcd is healthy"
	apiServer  = "api server is ready"
	manager    = "controller manager holds its lease"
	scheduler  = "scheduler holds its lease"
	containerd = "containerd answers"
	kubelet    = "kubelet is registered"
)

var healthChecks = []string{etcd, apiServer, manager, scheduler, containerd, kubelet}

func TestTheExampleAsInitWritesIt(t *testing.T) {
	bootPair(t, example(t), [2]node{{
		hostname: "control1.k8s.example",
		steps:    []string{etcd, apiServer, manager, scheduler},
		check: `
fact readyz kubectl get --raw /readyz
fact leases kubectl -n kube-system get leases kube-controller-manager kube-scheduler -o 'jsonpath={..holderIdentity}'
fact anonymous status https://192.0.2.10:6443/readyz
fact etcd-with-cluster-certificate status --cert /etc/kubernetes/pki/admin.crt --key /etc/kubernetes/pki/admin.key https://192.0.2.10:2379/health
until kubectl get node worker1.k8s.example || answers 192.0.2.21; do sleep 10; done
while answers 192.0.2.21; do sleep 5; done
fact nodes kubectl get nodes -o 'jsonpath={..metadata.name} {..status.addresses[0].address} {..containerRuntimeVersion}'`,
		assert: func(t *testing.T, got guest.Result) {
			got.Want(t, "readyz", "ok")
			if leases := got.Fact(t, "leases"); strings.Count(leases, "control1") != 2 {
				t.Errorf("the leases are held by %s", leases)
			}
			got.Want(t, "anonymous", "401")
			got.Want(t, "etcd-with-cluster-certificate", "000")
			got.Want(t, "ports", "2379 2380 6443")
			got.WantIn(t, "nodes", "worker1.k8s.example 192.0.2.21 containerd://")
		},
	}, {
		hostname: "worker1.k8s.example",
		steps:    []string{containerd, kubelet},
		check: `
fact anonymous status https://192.0.2.21:10250/pods
fact keys ls /etc/kubernetes/pki
fact arguments sh -c 'xargs -0 </proc/$(pidof kubelet)/cmdline'`,
		assert: func(t *testing.T, got guest.Result) {
			got.Want(t, "anonymous", "401")
			got.Want(t, "ports", "10250")
			got.Want(t, "keys", "cluster-ca.crt")
			got.WantIn(t, "arguments", "kubelet.conf --hostname-override=worker1.k8s.example --node-ip=192.0.2.21 --v=0")
		},
	}})
}

func TestRolesSpreadOverTwoMachines(t *testing.T) {
	dir := example(t)
	shared, _, _ := strings.Cut(testkit.ReadFile(t, dir, "drive.yaml"), "\ndrives:")
	testkit.WriteFiles(t, dir, map[string]string{"drive.yaml": shared + `
add: [files:files, bin:bin, secrets:secrets]
drives:
  - {hostname: a, ip: 192.0.2.10/24, groups: [etcd, controller-manager, scheduler]}
  - {hostname: b, ip: 192.0.2.11/24, groups: [apiserver, workers]}
`})
	bootPair(t, dir, [2]node{{
		hostname: "a",
		steps:    []string{etcd, manager, scheduler},
		check:    "ip address add 192.0.2.99/24 dev ens3; while answers 192.0.2.11; do sleep 5; done",
		assert:   func(t *testing.T, got guest.Result) { got.Want(t, "ports", "2379 2380") },
	}, {
		hostname: "b",
		steps:    []string{apiServer, containerd, kubelet},
		check: `
fact labels kubectl get node b --show-labels
until answers 192.0.2.99; do sleep 5; done # The other node takes that address when it no longer needs this API server.`,
		assert: func(t *testing.T, got guest.Result) {
			got.Want(t, "ports", "6443 10250")
			got.WantIn(t, "labels", "group/apiserver=true")
		},
	}})
}
